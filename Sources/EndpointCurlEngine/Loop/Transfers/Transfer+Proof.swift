internal import CCurl
import EndpointCore

/// What curl's own success does not prove.
extension Transfer {
  /// How a response was cut short, although curl takes it for whole.
  var unreportedCut: String? {
    guard receiving.head.version == .http2 else {
      if receiving.head.contentLength == Int64(receiving.byteCount) { return nil }
      if receiving.isShortOfLength(for: request.method) {
        return "the connection ended before the Content-Length"
      }
      let isCut = receiving.lacksLength(for: request.method) && connection?.lacksCloseNotify == true
      return isCut ? "the connection ended without TLS's close_notify, and the body has no length" : nil
    }
    let isCut =
      (receiving.wasReset || receiving.head.contentLength != nil) && !receiving.isWhole(for: request.method)
    return isCut ? "the server reset the stream before the body's end" : nil
  }

  /// Whether `unreportedCut` has nothing to go by.
  var hasUnprovenEnd: Bool {
    receiving.lacksLength(for: request.method)
      && (receiving.head.version == .http2 ? !CurlLibrary.version.tracesFrames : !request.origin.isSecure)
  }

  /// Whether a 2xx has come for a body that did not all go out.
  var isUploadUnfinished: Bool {
    guard sending.body != nil, receiving.head.status < 300 else { return false }
    return connection?.tlsLayers.contains(where: \.hasDroppedWrites) == true
      || (sending.isProduced && (!sending.hasEnded || easy?.uploadedSize ?? 0 < sending.byteCount))
  }

  /// Whether the server has said that it wants no more of the body: by `Connection: close` (RFC 9112 §9.5), or by
  /// a reset with no error after its answer's end (RFC 9113 §8.1). `code` is nil if curl has not finished.
  func wasRestDeclined(_ code: CURLcode?) -> Bool {
    guard receiving.head.version == .http2 else {
      // A server that was asked to close only echoes that.
      return receiving.head.headers.lists("close", in: "Connection")
        && !request.headers.lists("close", in: "Connection")
    }
    // With our side still open, only such a reset closes the stream. Old libcurls give it a code and no text.
    return (code == CURLE_OK || (code == CURLE_HTTP2_STREAM && easy?.hasErrorText == false))
      && (receiving.hasStreamEnded || !CurlLibrary.version.tracesFrames)
  }

  /// The error for an upload that was answered early and then broke off.
  func unfinishedUpload(because cause: String, timeout: Timeouts.Phase? = nil) -> TransportError {
    let total = sending.body?.length.map { " of \($0)" } ?? ""
    return TransportError(
      kind: .interrupted,
      message:
        "the server answered \(receiving.head.status) early, and the upload ended after at most \(sending.byteCount)\(total) bytes: \(cause)",
      timeout: timeout)
  }
}
