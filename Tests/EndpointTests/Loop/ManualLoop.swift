import TestSupport

@testable import EndpointCurlEngine

/// Stands in for the event loop. The test's own task runs what comes back to it.
struct ManualLoop: LoopQueue {
  private let pending = Shared<[@Sendable () -> Void]>()

  func run(_ work: @escaping @Sendable () -> Void) { pending.append(work) }

  nonisolated(nonsending) func turn(until condition: () -> Bool) async throws {
    try await eventually {
      for work in pending.update({ exchange(&$0, with: []) }) { work() }
      return condition()
    }
  }
}
