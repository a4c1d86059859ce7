internal import CCurl
import EndpointCore

/// Turns the facts of a failure into its error. It is pure, and never decides on errno, which curl leaves stale.
package enum FailureClassifier {
  /// TLS's `no_application_protocol` (RFC 7301 §3.2).
  private static let noCommonProtocolAlert: Int = 120

  package static func classify(_ facts: FailureFacts) -> TransportError {
    if facts.requiresHTTP1 && facts.stage != .receiving {
      return silence(
        "the server requires HTTP/1.1 for this request", advice: "Set httpVersion to .http1Only.", facts)
    }
    switch facts.cause {
    case .timeout(let phase, let limit): return timeout(phase, limit: limit, facts)
    case .connectionLost:
      let detail =
        facts.wasRefused
        ? "the server refused the request unread" : "the connection closed before any response"
      return tlsFailure(CURLE_RECV_ERROR, detail: detail, facts) ?? silence(detail, facts)
    case .curl(let code, let detail):
      var error = curlFailure(CURLcode(UInt32(truncatingIfNeeded: code)), detail: detail, facts)
      error.curlCode = code == 0 ? nil : code
      // Some such servers finish the handshake, and then close or send their first frame.
      if facts.wasHTTP1Declined && facts.requestHasLeft && facts.stage != .receiving && !facts.isUpgrade
        && [.notResponding, .invalidResponse].contains(error.kind)
      {
        error.message = error.message.adding(
          sentence: "If the server speaks only HTTP/2, set httpVersion to .http2.")
      }
      return error
    }
  }

  static func mayHideShortage(_ code: Int) -> Bool {
    [
      CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
      CURLE_SSL_CACERT_BADFILE, CURLE_SSL_CRL_BADFILE,
    ]
    .contains { Int($0.rawValue) == code }
  }

  private static func curlFailure(_ code: CURLcode, detail: String, _ facts: FailureFacts) -> TransportError {
    if let address = facts.blockedAddress {
      return TransportError(kind: .blocked, message: "the address policy forbids \(address)")
    }
    if facts.isShortOfDescriptors {
      return TransportError(
        kind: .resources,
        message: "the process is out of file descriptors. Raise its limit, or lower maxConnections.")
    }
    if let failure = tlsFailure(code, detail: detail, facts) { return failure }
    if let refusal = proxyFailure(code, detail: detail, facts) { return refusal }
    switch code {
    case CURLE_OK:
      return TransportError(kind: .interrupted, message: "the connection closed in the middle of the headers")
    case CURLE_BAD_CONTENT_ENCODING
    where detail.contains("Transfer-Encoding") || detail.contains("'chunked'"):
      return ResponseHead.unaskedTransferCoding
    case CURLE_UNSUPPORTED_PROTOCOL, CURLE_WEIRD_SERVER_REPLY, CURLE_BAD_CONTENT_ENCODING, CURLE_WRITE_ERROR:
      return TransportError(kind: .invalidResponse, message: "the reply is not valid HTTP: \(detail)")
    case _ where detail.hasPrefix("Too large response headers"): return ResponseHead.overCurlsLimit
    case CURLE_RECV_ERROR where detail.contains("chunk"):
      return TransportError(kind: .invalidResponse, message: "the reply is not valid HTTP: \(detail)")
    case CURLE_URL_MALFORMAT, CURLE_BAD_FUNCTION_ARGUMENT, CURLE_NOT_BUILT_IN:
      return TransportError(kind: .invalidRequest, message: detail)
    case CURLE_COULDNT_CONNECT where facts.unixSocket != nil:
      return silence(
        "cannot connect to the unix socket \(facts.unixSocket?.printable ?? "")",
        advice: "Check that it is there, and that this user may write to it.", facts)
    case CURLE_INTERFACE_FAILED:
      return TransportError(kind: .invalidRequest, message: "cannot send from localInterface: \(detail)")
    case CURLE_OUT_OF_MEMORY where facts.requestHasLeft, EP_TOO_LARGE, CURLE_FILESIZE_EXCEEDED:
      return TransportError(
        kind: .tooLarge,
        message: "the response has a header line of over 100 KB, or more lines than libcurl takes")
    case CURLE_OUT_OF_MEMORY, CURLE_FAILED_INIT:
      return TransportError(kind: .resources, message: detail)
    // With no text of its own, this code means that the server closed the stream without complaint.
    case CURLE_HTTP2_STREAM
    where facts.mayHaveDroppedEarlyAnswer && detail == String(cString: curl_easy_strerror(code)):
      let what =
        "the server answered before it had read the body, and this libcurl may have lost some of that answer"
      let advice =
        "Set httpVersion to .http1Only, or use libcurl \(CurlVersion.firstToKeepEarlyAnswers) or later."
      guard facts.stage == .receiving else { return silence(what, advice: advice, facts) }
      return TransportError(kind: .interrupted, message: "\(what). \(advice)")
    // Not every libcurl says so when the server has asked for HTTP/1.1.
    case CURLE_HTTP2 where facts.stage != .receiving:
      return silence(detail, advice: "If the server needs HTTP/1.1, set httpVersion to .http1Only.", facts)
    default:
      guard facts.stage == .receiving else { return silence(detail, facts) }
      return TransportError(kind: .interrupted, message: "the response was cut short: \(detail)")
    }
  }

  private static func tlsFailure(_ code: CURLcode, detail: String, _ facts: FailureFacts) -> TransportError? {
    guard let failure = TLSDiagnosis.failure(code: code, detail: detail, facts) else { return nil }
    // Curl's text may tell only of the closing that followed the alert.
    let cause = facts.receivedAlert.flatMap {
      detail.contains(" alert ") ? nil : "the server sent alert \($0)"
    }
    if code == CURLE_SSL_CERTPROBLEM && !facts.identityFiles.isEmpty {
      return .tls(
        failure,
        "OpenSSL refused the client certificate in \(facts.identityFiles.joined(separator: " and ").printable): \(detail)"
      )
    }
    if facts.isProxysTLS, let advice = TLSDiagnosis.adviceForProxy(on: failure) {
      return .tls(failure, "TLS with the proxy failed: \(cause ?? detail). \(advice)")
    }
    if facts.wasHTTP1Declined
      && (facts.receivedAlert == noCommonProtocolAlert
        || detail.lowercased().contains("application protocol"))
    {
      let advice =
        facts.isUpgrade ? ", and an upgrade or a WebSocket needs HTTP/1.1" : ". Set httpVersion to .http2."
      return .tls(failure, "the server speaks only HTTP/2" + advice)
    }
    let evidence = TLSDiagnosis.evidence(of: failure, in: facts.peerCertificates)
    return .tls(
      failure,
      "TLS failed: \(cause ?? detail). \(TLSDiagnosis.advice(for: failure))".adding(sentence: evidence))
  }

  private static func proxyFailure(_ code: CURLcode, detail: String, _ facts: FailureFacts) -> TransportError?
  {
    if facts.tunnelStatus >= 300 {
      let answer = "the proxy answered CONNECT with \(facts.tunnelStatus)"
      // These say that the proxy could not reach the server.
      if [500, 502, 503, 504].contains(facts.tunnelStatus) {
        return TransportError(kind: .notResponding, message: answer)
      }
      return TransportError(
        kind: .proxy, message: answer + (facts.tunnelStatus == 407 ? ". Check its credentials." : ""))
    }
    let refusals = [
      CURLPX_BAD_VERSION, CURLPX_NO_AUTH, CURLPX_USER_REJECTED, CURLPX_REPLY_NOT_ALLOWED, CURLPX_UNKNOWN_MODE,
      CURLPX_LONG_USER, CURLPX_LONG_PASSWD, CURLPX_LONG_HOSTNAME, CURLPX_GSSAPI, CURLPX_GSSAPI_PERMSG,
      CURLPX_REPLY_COMMAND_NOT_SUPPORTED, CURLPX_REPLY_ADDRESS_TYPE_NOT_SUPPORTED,
    ]
    guard code == CURLE_PROXY, refusals.contains(where: { Int($0.rawValue) == facts.socksError }) else {
      return nil
    }
    return TransportError(kind: .proxy, message: "the SOCKS5 proxy refused: \(detail)")
  }

  private static func timeout(_ phase: Timeouts.Phase, limit: Nanoseconds, _ facts: FailureFacts)
    -> TransportError
  {
    let (what, advice) = wording(for: phase, limit: limit.readableText, facts)
    if facts.stage <= .preparing {
      return TransportError(kind: .resources, message: "\(what). \(advice)", timeout: phase)
    }
    // The hold-up is ours, so the server gets no event.
    if facts.isPausedByReader || facts.isWaitingForUploadSource {
      let party = facts.isPausedByReader ? "the body's reader" : "the upload's source"
      return TransportError(
        kind: .interrupted, message: "\(what), while waiting for \(party). \(advice)", timeout: phase)
    }
    let steps = [
      ("resolved in", facts.spans.resolve), ("connected in", facts.spans.connect),
      ("TLS in", facts.spans.tlsHandshake),
    ]
    .filter { $0.1 > 0 && facts.stage > .connecting }.map { "\($0) \($1.readableText)" }
    let history = facts.isConnectionReused ? "on a reused connection" : steps.joined(separator: ", ")
    return silence(
      what + (history.isEmpty ? "" : " (\(history))"), advice: advice, timeout: phase,
      facts)
  }

  private static func wording(for phase: Timeouts.Phase, limit: String, _ facts: FailureFacts) -> (
    String, String
  ) {
    let advice = "Raise Timeouts.\(phase)"
    switch phase {
    case .queue where facts.stage == .awaitingDescriptors:
      return (
        "no room in the budget of file descriptors within \(limit)",
        advice + " or the process's limit on open files, or keep fewer streams and downloads open."
      )
    case .queue:
      return ("no free connection within \(limit)", advice + ", maxConnectionsPerHost or maxConnections.")
    case .resolve: return ("no answer from DNS within \(limit)", advice + " if DNS is slow.")
    case .connect: return ("no connection within \(limit)", advice + " if the network is slow.")
    case .tlsHandshake where facts.stage == .preparing:
      return ("the TLS files were not read within \(limit)", "Check their disk.")
    case .tlsHandshake: return ("no TLS handshake within \(limit)", advice + " if the server is slow.")
    case .firstByte: return ("no first byte within \(limit)", advice + " if the server is slow.")
    case .idle where facts.stalledDirection == .upload:
      return (
        "the server took no more of the request's body for \(limit)", advice + " if such pauses are normal."
      )
    case .idle where facts.stalledDirection == .response:
      return (
        "nothing more of the response was received for \(limit)", advice + " if such pauses are normal."
      )
    case .idle:
      return (
        "nothing was \(facts.stage == .sending ? "sent" : "received") for \(limit)",
        advice + " if such pauses are normal."
      )
    case .minimumRate:
      return ("the body moved too slowly over \(limit)", "Lower minimumRate if the link is slow.")
    default:
      return (
        "not finished within \(limit) in total, with attempt \(facts.attempt) still \(facts.stage)",
        advice + " if it needs longer."
      )
    }
  }

  /// The server gave nothing. Whether it could have is a question about this machine's network.
  private static func silence(
    _ what: String, advice: String? = nil, timeout: Timeouts.Phase? = nil, _ facts: FailureFacts
  ) -> TransportError {
    let isUnreachable = !facts.isLocal && facts.network != .up
    var sentences = [facts.isProxied && !facts.requestHasLeft ? what + ", going through the proxy" : what]
    if isUnreachable {
      sentences.append(
        facts.network == .noInterface ? "No network interface is up" : "There is no route to the host")
    }
    if facts.requestHasLeft && !facts.isIdempotent && facts.stage != .receiving {
      sentences.append("The outcome is unknown: the server may have acted on the request")
      if facts.hadToShare && timeout == nil {
        sentences.append(
          "It shared an HTTP/2 connection, for want of another: raise maxConnectionsPerHost or maxConnections"
        )
      }
    }
    if let advice, !isUnreachable { sentences.append(String(advice.dropLast())) }
    return TransportError(
      kind: isUnreachable ? .unreachable : .notResponding, message: sentences.joined(separator: ". ") + ".",
      timeout: timeout)
  }
}
