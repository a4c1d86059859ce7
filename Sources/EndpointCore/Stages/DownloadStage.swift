/// The stage that writes a download's body to a file. Below it, a body is only bytes or a stream.
///
/// It sits below the decorators, so that a retry resumes, and `send` returns with the file on disk.
package final class DownloadStage: Sendable {
  private let next: Redirects
  private let identities: IdentityRule

  package init(next: Redirects, identities: IdentityRule) {
    self.next = next
    self.identities = identities
  }

  @inline(__always) nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    guard let download = request.download else {
      let response = try await next.send(request)
      if request.acceptedStatuses.contains(206) { try request.checkRange(of: response, isFile: false) }
      return response
    }
    return try await send(request, for: download)
  }

  /// Kept apart, so that its locals are not part of every waiting load.
  @inline(never) private func send(_ request: TransportRequest, for download: FileDownload) async throws
    -> TransportResponse
  {
    guard request.method != .head else {
      // Such as a decorator's probe for the size. It has no body, and must not disturb what is on disk.
      var probe = request
      probe.delivery = .memory
      return try await next.send(probe)
    }
    return try await withTaskExecutorPreference(WorkerExecutor.disk) {
      try await DownloadAttempt(download, request: request, identities: identities).run { [next] in
        try await next.send($0)
      }
    }
  }
}
