import Endpoint
import ServerSupport
import TestSupport
import Testing

extension RateLimitTests {
  @Test func twoHundredRequestsPassNginxsLimit() async throws {
    let path = "paced/" + (try Fixtures.publish("ok".bytes))
    func refusals(through transport: any HTTPTransport) async throws -> Int {
      let api = Controller(defaultServerUrl: RealServer.plain.url, transport: transport)
      let run = UUID().uuidString
      return try await concurrently(200) { _ in
        (try? await api.get("\(path: path)", query: ["run": run]) as Data) == nil
      }.count { $0 }
    }
    #expect(try await refusals(through: CurlTransport()) > 100)
    #expect(try await refusals(through: CurlTransport().rateLimited(perSecond: 20)) == 0)
  }

  @Test(arguments: [0, -1, Double.nan]) func anUnusableRateIsNamed(rate: Double) async throws {
    try await expectFailure(
      .invalidRequest, raw(at: RealServer.plain.url),
      by: Controller(transport: CurlTransport().rateLimited(perSecond: rate)))
  }
}
