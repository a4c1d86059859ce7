import EndpointCore
import Foundation

/// A real TCP server whose every byte a test writes. It stops when it is released.
public final class ScriptedServer: Sendable {
  private struct Log {
    var requests: [WireRequest] = []
    var accepted = 0
    var open: Set<Int32> = []
    var mostOpen = 0
    var listener: Int32?
  }

  public struct CannotListen: Error {
    let code: Int32
  }

  public let address: String
  public let port: Int
  private let log: Shared<Log>

  public var url: URL { URL(string: "http://\(address.contains(":") ? "[\(address)]" : address):\(port)")! }
  public var requests: [WireRequest] { log.value.requests }
  public var connectionCount: Int { log.value.accepted }
  public var openCount: Int { log.value.open.count }
  public var mostOpenAtOnce: Int { log.value.mostOpen }

  /// Runs `script` for each request, on kept-alive connections.
  public convenience init(
    address: String = "127.0.0.1", onlyOn interface: String? = nil, port: Int = 0, readsBodies: Bool = true,
    _ script: @escaping @Sendable (WireRequest, Peer) -> Void
  ) throws {
    try self.init(address: address, interface: interface, port: port) { peer, connection, log in
      while peer.isOpen, var request = peer.readHead() {
        if readsBodies {
          guard let body = peer.readBody(of: request) else { return }
          request.body = body
        }
        request.connection = connection
        log.update {
          request.number = $0.requests.count + 1
          $0.requests.append(request)
        }
        script(request, peer)
      }
    }
  }

  /// Runs `script` for each connection.
  public static func raw(
    address: String = "127.0.0.1", _ script: @escaping @Sendable (Peer, _ connection: Int) -> Void
  ) throws -> ScriptedServer {
    try ScriptedServer(address: address, port: 0) { peer, connection, _ in script(peer, connection) }
  }

  /// Answers every request with these bytes, then closes.
  public static func replying(_ bytes: String) throws -> ScriptedServer {
    try ScriptedServer { _, peer in
      peer.write(bytes)
      peer.close()
    }
  }

  public static func json(_ text: String = "{}", status: Int = 200, headers: HeaderFields = [:]) throws
    -> ScriptedServer
  {
    try ScriptedServer { _, peer in peer.respond(status, headers, json: text) }
  }

  public static func silent() throws -> ScriptedServer { try ScriptedServer { _, peer in peer.hang() } }

  /// A loopback URL where nothing listens.
  public static func deadURL() throws -> URL {
    let server = try silent()
    server.stop()
    return server.url
  }

  private init(
    address: String, interface: String? = nil, port: Int,
    serve: @escaping @Sendable (Peer, Int, Shared<Log>) -> Void
  ) throws {
    let listener = socket(address.contains(":") ? AF_INET6 : AF_INET, streamType, 0)
    var one: Int32 = 1
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &one, 4)
    setsockopt(listener, Int32(IPPROTO_TCP), TCP_NODELAY, &one, 4)
    if let interface,
      setsockopt(listener, SOL_SOCKET, SO_BINDTODEVICE, interface, socklen_t(interface.utf8.count)) != 0
    {
      throw CannotListen(code: errno)
    }
    var result: Int32 = 0
    withSocketAddress(address, port: port) { result = bind(listener, $0, $1) }
    guard result == 0, listen(listener, 4096) == 0 else { throw CannotListen(code: errno) }
    var bound = sockaddr_in6()
    var size = socklen_t(MemoryLayout<sockaddr_in6>.size)
    withUnsafeMutableBytes(of: &bound) {
      _ = getsockname(listener, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), &size)
    }
    self.address = address
    self.port = Int(UInt16(bigEndian: bound.sin6_port))
    log = Shared(Log(listener: listener))
    Thread.detachNewThread { [log] in Self.acceptAll(on: listener, log: log, serve: serve) }
  }

  private static func acceptAll(
    on listener: Int32, log: Shared<Log>, serve: @escaping @Sendable (Peer, Int, Shared<Log>) -> Void
  ) {
    while log.value.listener != nil {
      let socket = accept(listener, nil, nil)
      guard socket >= 0 else { continue }
      _ = fcntl(socket, F_SETFD, FD_CLOEXEC)
      let connection = log.update { log in
        if log.listener == nil { shutdown(socket, Int32(SHUT_RDWR)) }
        log.open.insert(socket)
        log.mostOpen = max(log.mostOpen, log.open.count)
        log.accepted += 1
        return log.accepted
      }
      Thread.detachNewThread {
        serve(Peer(socket: socket), connection, log)
        log.update {
          $0.open.remove(socket)
          close(socket)
        }
      }
    }
    close(listener)
  }

  deinit { stop() }

  /// Ends the open connections, and goes on listening.
  public func dropConnections() {
    log.update { for socket in $0.open { shutdown(socket, Int32(SHUT_RDWR)) } }
  }

  public func stop() {
    log.update { log in
      for socket in log.open.union(log.listener.take().map { [$0] } ?? []) {
        shutdown(socket, Int32(SHUT_RDWR))
      }
    }
  }
}
