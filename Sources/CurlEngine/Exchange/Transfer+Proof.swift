import EndpointCore

/// What curl's own success does not prove.
extension Transfer {
  /// How a response was cut short, although curl takes it for whole.
  var unreportedCut: String? {
    guard receiving.head.version == .http2 else {
      let isCut = receiving.lacksLength(for: request.method) && connection?.lacksCloseNotify == true
      return isCut ? "the connection ended without TLS's close_notify, and the body has no length" : nil
    }
    let isCut =
      (receiving.wasReset || receiving.head.contentLength != nil) && !receiving.isWhole(for: request.method)
    return isCut ? "the server reset the stream before the body's end" : nil
  }
}
