internal import CCurl
import EndpointCore
import Glibc

/// The sockets and handshakes of a connection that one hop is opening.
struct Connecting {
  /// Several may race.
  private(set) var sockets: [Int32] = []
  private(set) var lastOpenTime: Nanoseconds = 0
  private(set) var triedAddresses: [IPAddress] = []
  /// An HTTPS proxy's first, then the server's.
  private(set) var tlsLayers: [TLSWatcher] = []
  /// When to give up on the addresses tried so far, if there are others.
  private(set) var fallbackTime: Nanoseconds = .max
  /// What the server had sent when a socket was closed.
  private(set) var handshakeBytes: Int = 0
  private(set) var isShortOfDescriptors: Bool = false
  private var blockedAddress: IPAddress?

  /// Set if the policy forbade every address.
  var soleObstacle: IPAddress? { triedAddresses.isEmpty ? blockedAddress : nil }

  /// Makes the socket for curl, which would let children inherit it, after judging the address.
  mutating func openSocket(
    to address: UnsafeMutablePointer<curl_sockaddr>, under policy: AddressPolicy, at now: Nanoseconds
  ) -> Int32? {
    let offset = MemoryLayout<curl_sockaddr>.offset(of: \.addr) ?? 0
    if let peer = IPAddress((UnsafeRawPointer(address) + offset).assumingMemoryBound(to: sockaddr.self)) {
      guard policy.allows(peer) else {
        blockedAddress = peer
        return nil
      }
      triedAddresses.append(peer)
    }
    let socket = Glibc.socket(
      address.pointee.family, address.pointee.socktype | Int32(SOCK_CLOEXEC.rawValue),
      address.pointee.protocol)
    guard socket >= 0 else {
      if [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(errno) { noteShortage() }
      return nil
    }
    sockets.append(socket)
    lastOpenTime = now
    tlsLayers = []
    return socket
  }

  mutating func fallBack(at time: Nanoseconds) { fallbackTime = time }

  mutating func cancelFallback() { fallbackTime = .max }

  mutating func add(_ layer: TLSWatcher) { tlsLayers.append(layer) }

  mutating func noteShortage() { isShortOfDescriptors = true }

  mutating func noteClosing(afterBytes count: Int) { handshakeBytes = count }

  mutating func takeSockets() -> [Int32] { exchange(&sockets, with: []) }
}
