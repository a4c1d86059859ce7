import Endpoint
import TestSupport
import TestTraits
import Testing

/// What a 304 may change about a stored response.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RevalidationTests {
  func outcomes(stored: HeaderFields, update: HeaderFields) async throws -> [ResponseCache.Outcome?] {
    let server = try ScriptedServer { request, peer in
      guard request.headers["If-None-Match"] == nil else { return peer.respond(304, update) }
      peer.respond(200, stored, json: "[1]")
    }
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(cache: .memory(maxBytes: 1 << 20)))
    var outcomes: [ResponseCache.Outcome?] = []
    for _ in 0..<3 { outcomes.append(try await (api.get("") as EndpointResponse<[Int]>).metrics.cache) }
    return outcomes
  }

  @Test func theStoredTypeStays() async throws {
    let found = try await outcomes(
      stored: ["ETag": "\"1\""], update: ["Content-Type": "text/plain", "Cache-Control": "max-age=60"])
    #expect(found == [.miss, .revalidated, .fresh])
  }

  @Test func anEntryThatHasExpiredStaysSoWithoutANewDate() async throws {
    let found = try await outcomes(
      stored: [
        "ETag": "\"1\"", "Date": "Mon, 01 Jan 2024 00:00:00 GMT", "Expires": "Tue, 02 Jan 2024 00:00:00 GMT",
      ],
      update: [:])
    #expect(found == [.miss, .revalidated, .revalidated])
  }
}
