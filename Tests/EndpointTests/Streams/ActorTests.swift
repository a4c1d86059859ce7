import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ActorTests {
  actor Reader {
    private var count = 0
    private var isStopped = false

    /// It is slower than the sender, and so never has to wait.
    func read(_ stream: ResponseStream) async throws -> Int {
      for try await _ in stream.lines where !isStopped {
        count += 1
        usleep(2000)
        if count == 100 { Task { stop() } }
      }
      return count
    }

    private func stop() { isStopped = true }
  }

  @Test func aFloodLetsOthersUseTheReadersActor() async throws {
    let flood = Data(repeatElement(Array(repeating: 120, count: 9999) + [10], count: 2000).joined())
    let server = try ScriptedServer { _, peer in
      peer.writeHead(200, [:], length: flood.count)
      peer.write(flood)
    }
    let stream = try await EndpointClient(baseURL: "\(server.url)").stream("")
    #expect(try await Reader().read(stream) < 1000)
  }
}
