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
    guard (1...64).contains(options.connections) else {
      throw .invalidRequest("connections must be from 1 to 64")
    }
    self.verifier = verifier
    self.progress = progress
    self.options = options
  }

  var hasOldContents: Bool {
    var status = stat()
    return stat(destination, &status) == 0 && status.st_size > 0
  }

  func makeCheck() throws(TransportError) -> (any DownloadCheck)? {
    do {
      return try verifier?.makeCheck()
    } catch {
      throw TransportError(kind: .invalidRequest, message: "\(error)".printable, causedBy: error).sent(false)
    }
  }
}
