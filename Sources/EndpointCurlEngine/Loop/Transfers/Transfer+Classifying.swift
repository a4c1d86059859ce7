internal import CCurl
import EndpointCore

extension Transfer {
  /// Gathers the facts, while the transfer still has its handle, and classifies them.
  func classify(_ cause: FailureFacts.Cause) -> TransportError {
    var facts = FailureFacts(cause, stage: clock.stage)
    facts.unixSocket = settings.unixSocket
    facts.spans = clock.spans
    facts.isPausedByReader = clock.isPaused
    facts.stalledDirection = clock.duplex?.quietest?.direction
    facts.isWaitingForUploadSource =
      sending.isStarved && (clock.stage == .sending || (clock.duplex != nil && facts.stalledDirection == nil))
    facts.attempt = request.attempt
    facts.isIdempotent = request.method.isIdempotent
    facts.isUpgrade = isUpgrade
    facts.requestHasLeft = history.hasLeft
    facts.isConnectionReused = history.hasLeft && metrics.isConnectionReused
    facts.isProxied = choice?.route.proxy != nil
    facts.handshakeBytes = connecting.handshakeBytes
    if !history.hasLeft { facts.blockedAddress = connecting.soleObstacle?.description }
    facts.mayHaveDroppedEarlyAnswer = sending.body != nil && CurlLibrary.version.mishandlesEarlyAnswers
    facts.identityFiles = settings.tls.identity?.paths ?? []
    facts.wasRefused = history.wasRefused
    facts.requiresHTTP1 = connection?.requiresHTTP1 == true
    facts.hadToShare =
      connection?.isHTTP2 == true && wantsOwnConnection && slot?.hasOwnConnection == false
    if let easy {
      facts.tunnelStatus = easy.info(CURLINFO_HTTP_CONNECTCODE)
      facts.socksError = easy.info(CURLINFO_PROXY_ERROR)
      facts.verifyResult = max(
        easy.info(CURLINFO_SSL_VERIFYRESULT), easy.info(CURLINFO_PROXY_SSL_VERIFYRESULT))
    }
    let layers = connection?.tlsLayers ?? connecting.tlsLayers
    facts.isProxysTLS =
      choice?.route.proxy?.origin.isSecure == true
      && (layers.count == 1 || easy?.info(CURLINFO_PROXY_SSL_VERIFYRESULT) ?? 0 > 1)
    if let trace, !history.hasLeft { describe(layers, in: trace) }
    facts.peerCertificates = layers.last?.details?.certificates ?? []
    if settings.tls.recordsDetails == true && !history.hasLeft { metrics.tls = layers.last?.details }
    facts.wasHTTP1Declined =
      request.origin.isSecure && choice?.route.maySpeakHTTP2 == false && !facts.isConnectionReused
      && layers.last?.didAgreeOnProtocol != true
    facts.receivedAlert = layers.lazy.compactMap(\.receivedAlert).first
    if let error = layers.lazy.compactMap(\.verifyError).first {
      facts.verifyResult = error
      facts.didRefuseCertificate = true
    }
    guard clock.stage > .preparing else { return FailureClassifier.classify(facts) }
    let peer = history.hasLeft ? metrics.peerAddress.flatMap { IPAddress($0) } : nil
    let addresses =
      peer.map { [$0] }
      ?? (connecting.triedAddresses.isEmpty ? resolving.addresses ?? [] : connecting.triedAddresses)
    facts.isLocal =
      choice?.destination.isLocal == true || (!addresses.isEmpty && addresses.allSatisfy(\.isLoopback))
    if case .curl(let code, _) = cause, FailureClassifier.mayHideShortage(code) {
      facts.isShortOfDescriptors =
        connecting.isShortOfDescriptors
        || (connecting.triedAddresses.isEmpty || code > CURLE_COULDNT_CONNECT.rawValue)
          && !NetworkProbe.hasSpareDescriptors
    }
    if !facts.isLocal { facts.network = NetworkProbe.state(tried: addresses) }
    return FailureClassifier.classify(facts)
  }
}
