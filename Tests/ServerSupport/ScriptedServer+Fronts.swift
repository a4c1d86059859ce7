import Foundation
import TestSupport

extension ScriptedServer {
  /// The same server behind nginx, with TLS and HTTP/2.
  public var secureURL: URL { URL(string: "\(RealServer.secure.url)/via/\(port)/")! }
  /// The same server behind TLS alone, so that the client gets the script's own bytes.
  public var tlsURL: URL { url(behind: .scriptedTLS) }
  /// The same, with HTTP/2 agreed on in the handshake.
  public var http2URL: URL { url(behind: .scriptedHTTP2) }

  /// Passes each connection on to a real server, unless `drops` says that its bytes are lost.
  ///
  /// With a `delay`, what the server writes in that time goes on in one piece.
  public static func relay(
    to server: @escaping @Sendable (_ connection: Int) -> RealServer, delay: Double = 0,
    drops: @escaping @Sendable (_ connection: Int) -> Bool = { _ in false }
  ) throws -> ScriptedServer {
    try raw { peer, connection in
      let upstream = Peer.connect(toPort: server(connection).port)
      defer { close(upstream.socket) }
      var entries = [peer, upstream].map { pollfd(fd: $0.socket, events: Int16(POLLIN), revents: 0) }
      while poll(&entries, 2, 20_000) > 0 {
        let (source, target) = entries[1].revents != 0 ? (upstream, peer) : (peer, upstream)
        if source === upstream && delay > 0 { peer.pause(delay) }
        guard let data = source.readSome() else { return }
        if !drops(connection) { target.write(data) }
      }
    }
  }

  /// The URL of a relay to a server that speaks TLS.
  public var relayURL: URL { URL(string: "https://\(address):\(port)")! }

  public func url(behind front: RealServer) -> URL {
    URL(string: "https://p\(port).scripted.localhost:\(front.port)")!
  }
}
