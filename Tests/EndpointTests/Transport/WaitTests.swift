import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct WaitTests {
  enum Kind: CaseIterable { case promise, latch, sleep }

  let context = TransportContext(shutdown: ShutdownSignal())

  func wait(_ kind: Kind, total: Duration = .seconds(200)) async throws {
    let request = TransportRequest(
      url: try RequestURL("http://service.test"), options: TransferOptions(timeouts: Timeouts(total: total)))
    let wait = try Wait(for: "nothing", by: request, in: context)
    switch kind {
    case .promise: try await wait.value(of: Promise<Void>())
    case .latch: _ = try await wait.until(Latch())
    case .sleep: try await wait.sleep(for: .seconds(1000))
    }
  }

  @Test(arguments: Kind.allCases) func itEndsAtTheDeadline(kind: Kind) async throws {
    let error = try await failure { try await wait(kind, total: .milliseconds(10)) }
    #expect(error.timeout == .total)
    #expect(error.description.contains("waiting for nothing"))
  }

  @Test(arguments: Kind.allCases) func itEndsOnCancellation(kind: Kind) async throws {
    let task = Task { try await wait(kind) }
    task.cancel()
    #expect(try await failure { try await task.value }.kind == .cancelled)
  }

  @Test(arguments: Kind.allCases) func itEndsAtShutdown(kind: Kind) async throws {
    let task = Task { try await wait(kind) }
    context.shutdown?.fire()
    #expect(try await failure { try await task.value }.kind == .shutDown)
  }

  @Test func aLimitOfItsOwnIsNoError() async throws {
    #expect(try await !Wait(in: context).until(Latch(), within: 1000))
  }
}
