import Foundation

extension Pipeline {
  /// Sends a download. Unless it `commits`, `finish` gets the file beside the destination. It is nil after a 304.
  package nonisolated(nonsending) func download<Value>(
    _ download: FileDownload, _ request: inout TransportRequest, commits: Bool, reporting: EventScope,
    finish: (TransportResponse, TransportRequest, StagedFile?) throws -> Value
  ) async throws -> Value {
    request.delivery = .file(download)
    return try await load(&request, reporting: reporting) { response, request in
      try checkAttachment(of: response, to: request)
      var staged: StagedFile?
      do {
        if !download.hasStored(response) {
          response = try await download.store(response, to: request, in: context)
        }
        if case .file(let file) = response.attachment { staged = file }
        if commits, let staged { try await WorkerExecutor.disk.perform { try staged.commit() } }
      } catch {
        throw await report(error, of: request, reporting: reporting)
      }
      return try finish(response, request, staged)
    }
  }

  /// A decorator that rebuilds a response drops its file or stream. That must not pass for an empty body.
  func checkAttachment(of response: TransportResponse, to request: TransportRequest)
    throws(TransportError)
  {
    guard response.attachment == nil, response.body.isEmpty,
      request.progress?.hadAttachment == true || mayBeReplayedWithoutBody(response, to: request)
    else { return }
    throw TransportError(
      kind: .invalidResponse,
      message:
        "a decorator returned a response without its file or stream. Return the one that it got, or set "
        + "response.stream: to TransportBody(Data()), if the body is empty."
    ).located(at: request)
  }

  /// A transport of the user's own may mean an empty body without saying so, unless that would empty a file.
  private func mayBeReplayedWithoutBody(_ response: TransportResponse, to request: TransportRequest) -> Bool {
    guard request.method != .head, ![204, 205, 304].contains(response.statusCode) else { return false }
    if let length = response.headers.contentLength { return length > 0 }
    return context.isEngine || response.headers["Transfer-Encoding"] != nil
      || request.download?.hasOldContents == true
  }
}
