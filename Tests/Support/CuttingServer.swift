import Foundation

extension ScriptedServer {
  /// Sends "half" of a body with no length and drops the rest, in whichever version of HTTP the client speaks.
  ///
  /// Over HTTP/2 it resets the stream with no error code, as Node does when a response is destroyed.
  public static func cuttingEitherVersion() throws -> ScriptedServer {
    try raw { peer, _ in
      var start = [UInt8](repeating: 0, count: 3)
      guard recv(peer.socket, &start, start.count, Int32(MSG_PEEK | MSG_WAITALL)) == start.count else {
        return
      }
      guard Data(start).text != "PRI" else {
        return peer.serveHTTP2(readsBodies: true) { stream in
          peer.write(Frame.ok(stream) + Frame.data(stream, "half") + Frame.reset(stream, .none))
        }
      }
      guard peer.readHead() != nil else { return }
      peer.writeHead()
      peer.writeChunk("half".bytes)
    }
  }
}
