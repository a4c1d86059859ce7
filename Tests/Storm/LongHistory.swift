import Endpoint
import ServerSupport
import TestSupport

/// Requests that leave marks on a handle, on a transport that has few handles and keeps them for long.
struct LongHistory: Sendable {
  private let forgetful: ScriptedServer
  private let refusing: ScriptedServer
  private let transport = Shared(LongHistory.makeTransport())

  init(ledger: PostLedger) throws {
    // It reads each connection's seventh request, and closes without a word.
    forgetful = try .raw { peer, _ in
      for number in 1...7 {
        guard var request = peer.readHead(), let body = peer.readBody(of: request) else { return }
        request.body = body
        ledger.note(request)
        guard number < 7 else { return }
        let isNamed = request.headers["Host"] == "api.test"
        let hasStrayCookie = !isNamed && request.headers["Cookie"] != nil
        peer.respond(
          200, isNamed ? ["Set-Cookie": "a=b"] : [:], body: hasStrayCookie ? Data() : request.target.bytes)
      }
    }
    refusing = try .http2 { stream, _, peer in
      peer.write(stream > 20 ? Frame.reset(stream, .refusedStream) : Frame.ok(stream, isLast: true))
    }
  }

  var openCount: Int { forgetful.openCount + refusing.openCount }

  /// Returns the body, which is right if it is `own`.
  func send(_ own: String, kind: Int) async throws -> Data {
    // The two are behind TLS, so that they take turns on the same handles.
    var request = TransportRequest(
      url: try RequestURL("\(kind == 0 ? refusing.http2URL : forgetful.tlsURL)\(own)"))
    if kind == 1 { request.headers["Host"] = "api.test" }
    if Self.isPost(kind) {
      request.method = .post
      request.body = .data(own.bytes)
    }
    let response = try await transport.value.send(request)
    return kind == 0 && response.statusCode == 200 ? own.bytes : response.body
  }

  static func isPost(_ kind: Int) -> Bool { kind >= 7 }

  func restart() async {
    let old = transport.value
    transport.value = Self.makeTransport()
    await old.shutdown()
  }

  private static func makeTransport() -> CurlTransport {
    var options = Fixtures.trusting
    options.keepsCookies = true
    return CurlTransport(options: options, maxConnectionsPerHost: 2)
  }
}
