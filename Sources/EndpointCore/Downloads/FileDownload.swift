import Foundation

/// What a download wants, as it travels on a request. Each attempt finds its own state on disk.
package final class FileDownload: Sendable {
  package let destination: String
  let verifier: (any DownloadVerifier)?
  let progress: ProgressHandler?
  let options: DownloadOptions

  package init(
    destination url: URL, verifier: (any DownloadVerifier)? = nil, progress: ProgressHandler? = nil,
    options: DownloadOptions = DownloadOptions()
  ) throws(TransportError) {
    // `URL.path` would drop a trailing slash, and the destination would be named after the folder.
    destination = String(bytes: PercentEncoding.decode(url.absoluteURL.path(percentEncoded: true)))
    guard url.isFileURL, destination.utf8.last ?? 0x2F != 0x2F, !destination.utf8.contains(0) else {
      throw .invalidRequest("the destination must be a file URL that names a file")
    }
    guard options.maxBytesPerSecond ?? 1 > 0 else {
      throw .invalidRequest("maxBytesPerSecond must be above zero")
    }
    self.verifier = verifier
    self.progress = progress
    self.options = options
  }

  var hasOldContents: Bool {
    var status = stat()
    return stat(destination, &status) == 0 && status.st_size > 0
  }

  /// Why an accepted status does not bring the file. A caller who accepts no 200 has asked for just this.
  func rejection(ofStatus status: Int, among accepted: StatusCodeSet) -> Rejection? {
    guard status == 202 || ((status == 204 || status == 205) && hasOldContents), accepted.contains(200) else {
      return nil
    }
    let meaning = status == 202 ? "so the file is not ready yet" : "which would only empty the destination"
    return Rejection(
      problem: .status, message: "the server answered \(status), \(meaning)", quotesServer: true)
  }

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

  func makeCheck() throws(TransportError) -> (any DownloadCheck)? {
    do {
      return try verifier?.makeCheck()
    } catch {
      throw TransportError(kind: .invalidRequest, message: "\(error)".printable, causedBy: error).sent(false)
    }
  }
}
