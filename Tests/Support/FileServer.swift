import EndpointCore
import Foundation

/// Serves one file with ranges and validators, and can be told to change it or to misbehave.
public final class FileServer: Sendable {
  public struct State: Sendable {
    public var body: Data
    public var headers: HeaderFields = ["ETag": "\"v1\""]
    /// Sends only this many bytes of the next response, then closes or stalls.
    public var cutAfter: Int?
    public var stalls = false
    public var ignoresIfRange = false
    /// Pauses this long after every 32 KiB.
    public var pace = 0.0
    /// Answers the next request for a range instead.
    public var rangeScript: (@Sendable (_ start: Int, Peer) -> Void)?
  }

  public let state: Shared<State>
  public let server: ScriptedServer

  public var url: URL { server.url }
  /// Where each request asked to start.
  public var starts: [Int?] { server.requests.map(Self.start) }

  public init(_ body: Data) throws {
    state = Shared(State(body: body))
    server = try ScriptedServer { [state] request, peer in
      let now = state.update { state in
        defer {
          (state.cutAfter, state.rangeScript) = (
            nil, Self.start(of: request) == nil ? state.rangeScript : nil
          )
        }
        return state
      }
      var headers = now.headers
      let validator = headers["ETag"] ?? headers["Last-Modified"]
      if let etag = headers["ETag"], request.headers["If-None-Match"] == etag {
        return peer.respond(304, headers)
      }
      if let start = Self.start(of: request), let script = now.rangeScript { return script(start, peer) }
      let start =
        now.ignoresIfRange || request.headers["If-Range"] == validator ? Self.start(of: request) : nil
      guard start ?? -1 < now.body.count else { return peer.respond(416) }
      headers["Content-Range"] = start.map { "bytes \($0)-\(now.body.count - 1)/\(now.body.count)" }
      var rest = now.body.dropFirst(start ?? 0)
      peer.writeHead(start == nil ? 200 : 206, headers, length: rest.count)
      rest = rest.prefix(now.cutAfter ?? .max)
      while !rest.isEmpty, peer.write(rest.prefix(32 << 10)) {
        rest = rest.dropFirst(32 << 10)
        peer.pause(now.pace)
      }
      if now.cutAfter != nil && now.stalls { peer.hang() }
      if now.cutAfter != nil { peer.close() }
    }
  }

  private static func start(of request: WireRequest) -> Int? {
    request.headers["Range"].flatMap { Int($0.filter(\.isNumber)) }
  }
}
