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
  /// The quieter one, where each has its own clock.
  var stalledDirection: DuplexClock.Direction?
  package var attempt: Int = 1
  package var isIdempotent: Bool = true
  package var isUpgrade: Bool = false
  package var requestHasLeft: Bool = false
  package var isConnectionReused: Bool = false
  /// Whether the socket leads to loopback or a unix socket. With a proxy, it is the proxy that counts.
  package var isLocal: Bool = false
  package var isProxied: Bool = false
  package var unixSocket: String?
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
  /// The peer's chain, as far as it was read.
  package var peerCertificates: [TLSDetails.Certificate] = []
  /// What the server sent during a handshake that failed.
  package var handshakeBytes: Int = 0
  /// Whether TLS got no further than an HTTPS proxy.
  package var isProxysTLS: Bool = false
  /// Whether this libcurl may have dropped an answer to a request whose body was still going out.
  package var mayHaveDroppedEarlyAnswer: Bool = false
  /// The files of the client certificate, for a fault that only OpenSSL finds in them.
  package var identityFiles: [String] = []
  package var requiresHTTP1: Bool = false
  /// Whether we offered only HTTP/1.1 in the handshake of a new connection, and the server did not pick it.
  package var wasHTTP1Declined: Bool = false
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
