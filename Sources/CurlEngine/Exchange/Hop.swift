import EndpointCore
import Foundation

/// What is known of one request on the wire.
struct Hop {
  /// Why curl was stopped with no outcome. The transfer then goes on with another handle.
  enum Detour {
    /// The connection that curl chose is unfit, and has been closed.
    case staleConnection
    /// Curl wants a new connection, and the transfer must wait for one.
    case noConnection
    /// The request went out to no effect, and is to be sent again.
    case lostConnection(needsNew: Bool)
  }

  /// How the server ended its side of an HTTP/2 stream, where curl's trace shows that.
  enum StreamEnding {
    case ended, reset
  }

  var choice: RouteChoice?
  var detour: Detour?
  var easy: EasyHandle?
  /// Why one of our callbacks stopped curl.
  var failure: TransportError?

  // Before the connection
  var addresses: [IPAddress]?
  var socksTargetAddresses: [IPAddress]?
  var wantedLookup: Transfer.Lookup?
  var runningLookup: Transfer.Lookup?
  /// When to give up on the addresses tried so far, if there are others.
  var fallbackTime: Nanoseconds = .max

  // The connection
  var sockets: [Int32] = []
  var lastOpenTime: Nanoseconds = 0
  var triedAddresses: [IPAddress] = []
  var blockedAddress: IPAddress?
  var isShortOfDescriptors: Bool = false
  /// Of the connection that this request is opening: an HTTPS proxy's first, then the server's.
  var tlsLayers: [TLSWatcher] = []
  var handshakeBytes: Int = 0
  var connection: Connection?

  // The request
  /// Whether the server may have acted on it.
  var hasLeft: Bool = false
  /// How often it has gone out and got no byte of a response.
  var lossCount: Int = 0
  var excusedLossCount: Int = 0
  var needsNewConnection: Bool = false
  var stream: Int?
  var wasRefused: Bool = false
  var streamEnding: StreamEnding?
  var feed: UploadFeed?
  var bytesSent: Int64 = 0
  var isStarved: Bool = false
  /// Whether input has come since the upload last paused.
  var hasNewInput: Bool = false

  // The response
  var head: ResponseHead = ResponseHead()
  var plan: BodyPlan?
  var collector: BodyCollector?
  var bytesReceived: Int = 0
  var tinyChunks: RoundAllowance = RoundAllowance(limit: 1024)
  /// Paused until the next round, having used this one's allowance.
  var isYielding: Bool = false
  var isTruncated: Bool = false
  /// Whether curl itself ended the transfer, with success.
  var didFinishCleanly: Bool = false
}
