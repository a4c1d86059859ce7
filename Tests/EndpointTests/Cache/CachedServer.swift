import Endpoint
import TestSupport

/// A server whose every answer has a new number as its body, and a client with a cache on a clock of its own.
struct CachedServer {
  enum Store: CaseIterable { case memory, folder }

  struct Script {
    var status = 200
    var headers: HeaderFields
    var padding = 0
    var delay = 0.0
    var isDown = false
  }

  let script: Shared<Script>
  let server: ScriptedServer
  let clock = JumpingClock()
  let folder: URL
  var cache: ResponseCache

  init(
    _ store: Store = .memory, _ headers: HeaderFields = ["Cache-Control": "max-age=60"],
    maxBytes: Int = 16 << 20
  ) throws {
    script = Shared(Script(headers: headers))
    server = try ScriptedServer { [script] request, peer in
      let now = script.value
      peer.pause(now.delay)
      guard !now.isDown else { return peer.reset() }
      if let tag = request.headers["If-None-Match"], tag == now.headers["ETag"], now.status == 200 {
        return peer.respond(304, now.headers)
      }
      peer.respond(
        now.status, now.headers, body: "\(request.number)".bytes + Data(repeating: 32, count: now.padding))
    }
    folder = try Fixtures.newFolder()
    cache = store == .memory ? .memory(maxBytes: maxBytes) : .directory(folder, maxBytes: maxBytes)
    cache.clock = clock
  }

  var files: [URL] {
    (folder / "endpoint-cache-1").entries.filter { $0.count == 2 }.map { folder / "endpoint-cache-1" / $0 }
      .flatMap { shard in shard.entries.map { shard / $0 } }
  }

  func client(_ options: TransferOptions = TransferOptions(), log: LogEntryHandler? = nil) -> Controller {
    Controller(
      defaultServerUrl: server.url, transport: CurlTransport(options: options, cache: cache), log: log)
  }

  func skip(_ seconds: Double) { clock.sleeps.append(.seconds(seconds)) }
}

extension EndpointController {
  /// Such as "1 fresh".
  func ask(
    _ path: String = "", _ headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) async throws -> String {
    let response: EndpointResponse<String> = try await response(
      Endpoint<String>(
        serverUrl: path.contains("://") ? URL(string: path) : nil,
        pathPrefix: path.contains("://") ? "" : String(path.prefix { $0 != "?" }),
        queryItems: URLComponents(string: path)?.queryItems ?? [], headers: headers, mimeTypes: ["*/*"],
        options: options))
    return "\(response.payload.prefix { $0 != " " }) \(response.metrics.cache?.description ?? "passed")"
  }
}
