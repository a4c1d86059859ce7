internal import CCurl
import EndpointCore

package enum NetworkState {
  case up, noInterface, noRoute
}

/// All that is known when a transfer fails. `FailureClassifier` turns it into an error.
package struct FailureFacts {
  package enum Cause {
    case curl(Int, detail: String)
    case timeout(Timeouts.Phase, limit: Nanoseconds)
    /// The connection died without an answer, and the request must not be repeated.
    case connectionLost
  }

  package let cause: Cause
  package var stage: PhaseClock.Stage
  package var spans: TransferMetrics.Spans = TransferMetrics.Spans()
  package var isPausedByReader: Bool = false
  package var isWaitingForUploadSource: Bool = false
  package var attempt: Int = 1
  package var isIdempotent: Bool = true
  package var requestHasLeft: Bool = false
  package var isConnectionReused: Bool = false
  /// Whether the socket leads to loopback or a unix socket. With a proxy, it is the proxy that counts.
  package var isLocal: Bool = false
  package var isProxied: Bool = false
  /// Set if the policy forbade every address.
  package var blockedAddress: String?
  package var isShortOfDescriptors: Bool = false
  package var tunnelStatus: Int = 0
  package var socksError: Int = 0
  package var verifyResult: Int = 0
  /// Whether OpenSSL itself was seen to refuse the peer's certificate, whatever curl reports.
  package var didRefuseCertificate: Bool = false
  /// The number of a fatal TLS alert from the peer.
  package var receivedAlert: Int?
  /// What the server sent during a handshake that failed.
  package var handshakeBytes: Int = 0
  /// Whether TLS got no further than an HTTPS proxy.
  package var isProxysTLS: Bool = false
  /// Whether this libcurl may have dropped an answer to a request whose body was still going out.
  package var mayHaveDroppedEarlyAnswer: Bool = false
  package var requiresHTTP1: Bool = false
  /// Whether the server said that it has not acted on the request.
  package var wasRefused: Bool = false
  /// Whether a request that wanted a connection to itself had to share one.
  package var hadToShare: Bool = false
  package var network: NetworkState = .up

  package init(_ cause: Cause, stage: PhaseClock.Stage) {
    self.cause = cause
    self.stage = stage
  }
}

extension Transfer {
  /// Gathers the facts, while the transfer still has its handle, and classifies them.
  func classify(_ cause: FailureFacts.Cause) -> TransportError {
    var facts = FailureFacts(cause, stage: clock.stage)
    facts.spans = clock.spans
    facts.isPausedByReader = clock.isPaused
    facts.isWaitingForUploadSource = hop.isStarved && clock.stage == .sending
    facts.attempt = request.attempt
    facts.isIdempotent = request.method.isIdempotent
    facts.requestHasLeft = hop.hasLeft
    facts.isConnectionReused = hop.hasLeft && metrics.isConnectionReused
    facts.isProxied = hop.choice?.route.proxy != nil
    facts.handshakeBytes = hop.handshakeBytes
    if hop.triedAddresses.isEmpty && !hop.hasLeft { facts.blockedAddress = hop.blockedAddress?.description }
    facts.mayHaveDroppedEarlyAnswer = body != nil && CurlLibrary.version.mishandlesEarlyAnswers
    facts.wasRefused = hop.wasRefused
    facts.requiresHTTP1 = hop.connection?.requiresHTTP1 == true
    facts.hadToShare =
      hop.connection?.isHTTP2 == true && wantsOwnConnection && seat?.hasOwnConnection == false
    if let easy = hop.easy {
      facts.tunnelStatus = easy.info(CURLINFO_HTTP_CONNECTCODE)
      facts.socksError = easy.info(CURLINFO_PROXY_ERROR)
      facts.verifyResult = max(
        easy.info(CURLINFO_SSL_VERIFYRESULT), easy.info(CURLINFO_PROXY_SSL_VERIFYRESULT))
    }
    let layers = hop.connection?.tlsLayers ?? hop.tlsLayers
    facts.isProxysTLS =
      hop.choice?.route.proxy?.origin.isSecure == true
      && (layers.count == 1 || hop.easy?.info(CURLINFO_PROXY_SSL_VERIFYRESULT) ?? 0 > 1)
    facts.receivedAlert = layers.lazy.compactMap(\.receivedAlert).first
    if let error = layers.lazy.compactMap(\.verifyError).first {
      facts.verifyResult = error
      facts.didRefuseCertificate = true
    }
    guard clock.stage > .preparing else { return FailureClassifier.classify(facts) }
    let peer = hop.hasLeft ? metrics.peerAddress.flatMap { IPAddress($0) } : nil
    let addresses =
      peer.map { [$0] } ?? (hop.triedAddresses.isEmpty ? hop.addresses ?? [] : hop.triedAddresses)
    facts.isLocal =
      hop.choice?.destination.isLocal == true || (!addresses.isEmpty && addresses.allSatisfy(\.isLoopback))
    if case .curl(let code, _) = cause, FailureClassifier.mayHideShortage(code) {
      facts.isShortOfDescriptors =
        hop.isShortOfDescriptors
        || (hop.triedAddresses.isEmpty || code > 7) && !NetworkProbe.hasSpareDescriptors
    }
    if !facts.isLocal { facts.network = NetworkProbe.state(tried: addresses) }
    return FailureClassifier.classify(facts)
  }
}
