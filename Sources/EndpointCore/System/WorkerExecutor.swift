import Dispatch
import Foundation

/// Runs work on a bounded number of threads that are not the shared pool's, so it may block,
/// and makes progress while that pool is blocked.
package final class WorkerExecutor: TaskExecutor {
  /// Reads and writes files.
  package static let disk: WorkerExecutor = WorkerExecutor(name: "disk", width: 32)
  /// Rereads TLS files and token files, which must not wait behind downloads.
  package static let secrets: WorkerExecutor = WorkerExecutor(name: "secrets", width: 4)
  /// Records the progress of downloads, which must not wait behind their writes.
  static let checkpoints: WorkerExecutor = WorkerExecutor(name: "checkpoints", width: 16)
  /// Runs loads and token sources that no task of the user's awaits.
  package static let background: WorkerExecutor = WorkerExecutor(
    name: "background", width: max(16, ProcessInfo.processInfo.activeProcessorCount))

  private struct State {
    var backlog: FIFO<@Sendable () -> Void> = FIFO()
    var idleLanes: [DispatchQueue]
  }

  private let state: Locked<State>

  package init(name: String, width: Int) {
    // Dispatch always finds a thread for a serial queue; a concurrent one shares the pool's limit.
    state = Locked(State(idleLanes: (0..<width).map { _ in DispatchQueue(label: "endpoint.\(name)") }))
  }

  package func enqueue(_ job: UnownedJob) {
    run { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
  }

  package func run(_ work: @escaping @Sendable () -> Void) {
    let lane = state.withLock { state in
      state.backlog.append(work)
      return state.idleLanes.popLast()
    }
    guard let lane else { return }
    lane.async {
      while let work = self.nextWork(orRelease: lane) { work() }
    }
  }

  private func nextWork(orRelease lane: DispatchQueue) -> (@Sendable () -> Void)? {
    state.withLock { state in
      if let work = state.backlog.popFirst() { return work }
      state.idleLanes.append(lane)
      return nil
    }
  }
}

extension WorkerExecutor {
  /// Runs blocking file work here, reporting a failed system call as a `file` error.
  package func perform<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value
  {
    do {
      return try await withCheckedThrowingContinuation { continuation in
        run { continuation.resume(with: Result(catching: work)) }
      }
    } catch let failure as SystemFailure {
      throw TransportError(file: failure)
    }
  }
}
