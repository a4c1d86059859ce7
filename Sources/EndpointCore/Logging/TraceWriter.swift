import Glibc

/// Formats and writes the lines of all traces, in order, on one thread of its own.
///
/// The event loop hands it work and never waits. If the output is blocked, lines are dropped and counted.
enum TraceWriter {
  private struct State {
    var waitingCount: Int = 0
    var droppedCount: Int = 0
    /// Whether a flush has given up, and nothing has been written since.
    var isBlocked: Bool = false
  }

  private static let maxWaiting: Int = 10_000
  private static let longestFlush: Duration = .seconds(1)
  private static let lane: WorkerExecutor = WorkerExecutor(
    name: "trace", width: 1, replacesBlockedThreads: false)
  private static let state: Locked<State> = Locked(State())

  /// `work` is told how many pieces were dropped just before it.
  static func append(_ work: @escaping @Sendable (_ droppedCount: Int) -> Void) {
    let droppedCount = state.withLock { state -> Int? in
      guard state.waitingCount < maxWaiting else {
        state.droppedCount += 1
        return nil
      }
      state.waitingCount += 1
      return exchange(&state.droppedCount, with: 0)
    }
    guard let droppedCount else { return }
    lane.run {
      work(droppedCount)
      state.withLock { state in
        state.waitingCount -= 1
        state.isBlocked = false
      }
    }
  }

  /// Waits for the lines so far, so that a program that exits on an error has shown what led to it.
  @inline(never) static func flush() async {
    guard state.withLock({ $0.waitingCount > 0 && !$0.isBlocked }) else { return }
    let isWritten = Promise<Bool>()
    lane.run { isWritten.settle(.success(true)) }
    if (try? await isWritten.value(within: longestFlush, or: .success(false))) == false {
      state.withLock { $0.isBlocked = $0.waitingCount > 0 }
    }
  }

  /// Call it on the writer's thread, which blocks SIGPIPE.
  static func writeToStandardError(_ line: String) {
    var rest = Array("Endpoint: trace: \(line)\n".utf8)[...]
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes { write(STDERR_FILENO, $0.baseAddress, $0.count) }
      guard count > 0 else { return }
      rest = rest.dropFirst(count)
    }
  }
}
