extension FileDownload {
  /// False if the body is still in memory or a stream, or if the response is left over from another load.
  func hasStored(_ response: TransportResponse) -> Bool {
    switch response.attachment {
    case .file(let file): file.owner === self && file.file != nil
    case .unchangedFile(let owner):
      owner === self && (response.statusCode == 304 || FileStamp(path: destination) != nil)
    case .stream, .channel, nil: false
    }
  }

  /// Stores a response that a decorator or a user's transport has made.
  func store(
    _ response: TransportResponse, to request: TransportRequest, in context: TransportContext
  ) async throws -> TransportResponse {
    var request = request
    request.acceptedTypes = []
    return try await withTaskExecutorPreference(WorkerExecutor.disk) {
      try await DownloadAttempt(self, request: request, identities: IdentityRule(transport: context)).store(
        response)
    }
  }
}
