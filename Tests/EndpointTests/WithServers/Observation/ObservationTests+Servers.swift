import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ObservationTests {
  @Test func withoutALogOnlyWarningsReachStandardError() async throws {
    let result = try await #require(
      processExitsWith: .success, observing: [\.standardErrorContent, \.standardOutputContent]
    ) {
      let controller = client(nil, .init(tls: TLSOptions(trust: .dangerouslyAcceptAnyCertificate)))
      _ = try? await controller.load(raw(at: ScriptedServer.deadURL()))
      try await controller.load(raw(at: RealServer.expired.url))
    }
    let lines = Data(result.standardErrorContent).text.split(separator: "\n")
    #expect(
      lines.count == 1 && lines.allSatisfy { $0.hasPrefix("Endpoint: warning: ") }
        && result.standardOutputContent.isEmpty)
  }
}
