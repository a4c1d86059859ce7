import Dispatch

/// Runs one task on the thread that waits for it, so that a synchronous load needs no pool thread.
package final class CallingThreadExecutor: TaskExecutor {
  private struct State {
    var jobs: FIFO<UnownedJob> = FIFO()
    var isFinished: Bool = false
  }

  private let state: Locked<State> = Locked(State())
  private let jobArrived: DispatchSemaphore = DispatchSemaphore(value: 0)

  package static func run(_ operation: @escaping @Sendable () async -> Void) {
    let executor = CallingThreadExecutor()
    Task(executorPreference: executor) {
      await UserCode.$isOnCallingThread.withValue(true) { await operation() }
      executor.state.withLock { $0.isFinished = true }
      executor.jobArrived.signal()
    }
    while true {
      executor.jobArrived.wait()
      guard let job = executor.state.withLock({ $0.jobs.popFirst() }) else { return }
      job.runSynchronously(on: executor.asUnownedTaskExecutor())
    }
  }

  package func enqueue(_ job: UnownedJob) {
    let isTaken = state.withLock { state in
      if !state.isFinished { state.jobs.append(job) }
      return !state.isFinished
    }
    if isTaken {
      jobArrived.signal()
    } else {
      WorkerExecutor.background.run { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
    }
  }
}
