import Endpoint
import TestSupport
import Testing

/// No peer may hold the loop. Each peer here never stops, so a loop that it held would not come back at all.
/// scripts/bench measures how soon the others move.
@Suite struct FairnessTests {
  static let lines = {
    var random = SeededRandom(seed: 5)
    return (0..<100_000).map { "{\"id\":\($0),\"token\":\"\(random.next())\",\"a\":true}\n" }.joined().bytes
  }()

  @Test func aSlowReaderOfGzippedLinesOverHTTP2ReadsToTheEnd() async throws {
    let lines = Self.lines
    let controller = client(
      RealServer.secure.url, Fixtures.trusting.with { $0.timeouts.total = .seconds(30) })
    var received = Data()
    for try await chunk in try await controller.stream(raw("gzip/" + Fixtures.publish(lines))) {
      received += chunk
      try await pause(0.01)
    }
    #expect(received == lines)
  }

  @Test(arguments: ["", "gzip/"]) func aPausedHTTP2StreamUsesNoCPU(folder: String) async throws {
    let path = folder + (try Fixtures.publish(Self.lines))
    await #expect(processExitsWith: .success) { [path = path as String, size = Self.lines.count as Int] in
      let controller = client(RealServer.secure.url, Fixtures.trusting)
      var (received, pauses) = (0, 0)
      // Whether libcurl spins depends on what it had buffered when it paused, so it pauses several times.
      for try await chunk in try await controller.stream(raw(path)) {
        received += chunk.count
        pauses += 1
        guard pauses <= 5 else { continue }
        try await pause(0.1)
        let before = clock()
        try await pause(0.15)
        #expect(clock() - before < 50_000 || ThisProcess.isSanitized)
      }
      #expect(received == size)
    }
  }
}
