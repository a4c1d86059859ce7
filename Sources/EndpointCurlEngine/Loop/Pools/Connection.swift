import EndpointCore
import Glibc

/// What the engine knows of one of curl's connections, from its first request until its socket closes.
final class Connection: CountedConnection {
  /// POLLRDHUP, which Glibc leaves out.
  private static let peerHungUp: Int16 = 0x2000

  let socket: Int32
  let openTime: Nanoseconds
  let localPort: Int32
  let peerAddress: String?
  /// The origin that it was opened for. A connection to a forwarding proxy may serve others too.
  let origin: Origin
  let choice: RouteChoice
  var lease: DescriptorLease?
  @exclusivity(unchecked) var lastUse: Nanoseconds = 0
  var hasResistedClosing: Bool = false
  /// An HTTPS proxy's first, then the server's.
  let tlsLayers: [TLSWatcher]
  /// Nil until the first response, if the handshake could not tell.
  @exclusivity(unchecked) var isHTTP2: Bool?
  /// Whether, over HTTP/2, it has carried a response to a request with a large body.
  var hasAnsweredUpload: Bool = false
  /// The lane that opened it, if it is HTTP/2.
  weak var homeLane: Lane?
  /// All that it has carried.
  @exclusivity(unchecked) var requestCount: Int = 0
  /// Its transfers by their HTTP/2 stream, where curl's trace shows that.
  @exclusivity(unchecked) var streams: [Int: Transfer] = [:]
  @exclusivity(unchecked) private(set) var liveness: Liveness
  /// It takes no new transfer, however lively it is. The first that curl gives it when it is idle closes it.
  var isDraining: Bool = false
  /// The transfer that reads and writes it itself. Curl then has no say over its socket.
  var upgradedTransfer: Transfer?
  /// Made at its first event, unless it is known to speak HTTP/1.
  @exclusivity(unchecked) var spinGuard: SpinGuard?
  var requiresHTTP1: Bool = false
  var isClosed: Bool = false
  /// What curl had not read when it closed the socket under a request.
  private(set) var unreadBytes: [UInt8] = []

  init(
    socket: Int32, openTime: Nanoseconds, localPort: Int32, peerAddress: String?, origin: Origin,
    choice: RouteChoice,
    tlsLayers: [TLSWatcher]
  ) {
    self.socket = socket
    self.openTime = openTime
    self.localPort = localPort
    self.peerAddress = peerAddress
    self.origin = origin
    self.choice = choice
    self.tlsLayers = tlsLayers
    liveness = Liveness(at: openTime)
  }

  var mayGiveWay: Bool { isIdle && !isClosed && !hasResistedClosing }

  /// Whether TLS with the server lacks its closing alert. Other backends than OpenSSL report that as an error.
  var lacksCloseNotify: Bool { origin.isSecure && tlsLayers.last?.didReceiveCloseNotify == false }

  var wasCertificateRefused: Bool {
    tlsLayers.contains { $0.receivedAlert.map(TLSDiagnosis.isAboutOurCertificate) == true }
  }

  /// Whether the peer has sent something, or closed, and curl has not taken that in.
  var hasUnreadInput: Bool { isReady(for: Int16(POLLIN)) || tlsLayers.contains(where: \.hasBufferedInput) }

  var isClosedByPeer: Bool { isReady(for: Self.peerHungUp) }

  /// The kernel keeps what came before a reset. Under TLS, `TLSWatcher` has curl read it instead.
  func keepUnreadBytes() {
    guard !isIdle, isHTTP2 != true, tlsLayers.isEmpty, isClosedByPeer else { return }
    unreadBytes = Array(unsafeUninitializedCapacity: UnreadResponse.maxBytes) { buffer, count in
      count = max(0, recv(socket, buffer.baseAddress, buffer.count, Int32(MSG_DONTWAIT)))
    }
  }

  func noteRequest(at now: Nanoseconds) {
    liveness.noteRequest(at: now)
    spinGuard?.noteProgress()
  }

  func guardAgainstSpinning(on events: UInt32, in pool: ConnectionPool) {
    guard isHTTP2 != false else { return }
    if spinGuard == nil { spinGuard = SpinGuard(socket: socket, in: pool) }
    spinGuard?.note(events: events) {
      pool.transfers(on: self).reduce(0) { $0 &+ ($1.easy?.uploadedSize ?? 0) }
    }
  }

  func noteInput(at now: Nanoseconds, in admission: AdmissionQueue) {
    liveness.noteInput(at: now)
    if !isDraining { setSuspect(false, in: admission) }
  }

  private func isReady(for events: Int16) -> Bool {
    var entry = pollfd(fd: socket, events: events, revents: 0)
    return poll(&entry, 1, 0) > 0
  }
}
