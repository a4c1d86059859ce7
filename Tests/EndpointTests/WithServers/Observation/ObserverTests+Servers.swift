import Endpoint
import EndpointChecksums
import ServerSupport
import TestSupport
import Testing

extension ObserverTests {
  @Test func everyStepEndsUnderLoadAndCancellation() async throws {
    let (listener, transport) = (Listener(), CurlTransport(maxConnectionsPerHost: 4))
    let controller = Controller(
      defaultServerUrl: RealServer.plain.url, transport: transport.observed(by: listener).retrying())
    let path = "gzip/" + (try Fixtures.publish(Data(count: 100_000)))
    try await concurrently(300) { index in
      let task = Task {
        index.isMultiple(of: 2)
          ? try await controller.load(raw(path)).count : try await controller.stream(raw(path)).statusCode
      }
      if index.isMultiple(of: 3) { task.cancel() }
      _ = await task.result
    }
    try await eventually { listener.lines.value.count == 2 * listener.ends.value.count }
    #expect(listener.ends.value.count { $0.step.kind == .load } == 300)
  }
}
