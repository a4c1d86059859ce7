import Foundation

/// Runs work that may block, on threads that are not the shared pool's.
///
/// 1. Up to `width` threads work at once. They start on demand, and end when they have been idle for a while.
/// 2. While work waits, a timer looks for threads that are blocked, as in a user's closure or on a slow disk.
///    Those stop counting, so others start in their place.
/// 3. If no thread can be started, the work waits for those that there are, or else runs on one of Dispatch's.
package final class WorkerExecutor: TaskExecutor {
  /// Reads and writes files.
  package static let disk: WorkerExecutor = WorkerExecutor(name: "disk", width: 8, patience: diskPatience)
  /// Rereads TLS files and token files, which must not wait behind downloads.
  package static let secrets: WorkerExecutor = WorkerExecutor(name: "secrets", width: 4)
  /// Records the progress of downloads, which must not wait behind their writes.
  static let checkpoints: WorkerExecutor = WorkerExecutor(name: "sync", width: 4, patience: diskPatience)
  /// Runs users' observers and sources, and the loads that no task of the user's awaits.
  package static let background: WorkerExecutor = WorkerExecutor(
    name: "work", width: max(8, ProcessInfo.processInfo.activeProcessorCount))

  /// Unchecked because the executor's lock guards its variables.
  private final class Worker: @unchecked Sendable {
    let wakeUp: DispatchSemaphore = DispatchSemaphore(value: 0)
    var cpuClock: clockid_t?
    /// What the timer first saw of the present job.
    var firstSight: (time: Nanoseconds, cpuTime: Nanoseconds)?
    var isBlocked: Bool = false
  }

  private struct State {
    var backlog: FIFO<@Sendable () -> Void> = FIFO()
    var idle: [Worker] = []
    var busy: [Worker] = []
    var blockedCount: Int = 0
    var timer: Alarm?

    var workingCount: Int { busy.count - blockedCount }
  }

  /// More threads would not make a busy disk faster. They are for a mount that hangs while others work.
  private static let diskPatience: Nanoseconds = .second / 2
  private static let idleLifetime: DispatchTimeInterval = .seconds(2)
  private static let checkInterval: Duration = .milliseconds(20)
  private let name: String
  private let width: Int
  private let replacesBlockedThreads: Bool
  /// How long a job must have been blocked before its thread is replaced.
  private let patience: Nanoseconds
  private let state: Locked<State> = Locked(State())

  /// With a width of one and no replacements, it runs one piece of work at a time.
  package init(name: String, width: Int, replacesBlockedThreads: Bool = true, patience: Nanoseconds = 0) {
    self.name = "endpoint." + name
    self.width = width
    self.replacesBlockedThreads = replacesBlockedThreads
    self.patience = patience
  }

  package func enqueue(_ job: UnownedJob) {
    run { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
  }

  package func run(_ work: @escaping @Sendable () -> Void) {
    if let system = Simulated.system { return system.run(work) }
    let woken = state.withLock { state in
      state.backlog.append(work)
      return addWorker(&state)
    }
    woken?.wakeUp.signal()
  }

  /// Returns an idle worker that must be woken.
  private func addWorker(_ state: inout State) -> Worker? {
    if state.workingCount < width {
      if let worker = state.idle.popLast() {
        state.busy.append(worker)
        return worker
      }
      if startWorker(&state) { return nil }
    }
    watchForBlockedWorkers(&state)
    return nil
  }

  private func watchForBlockedWorkers(_ state: inout State) {
    guard replacesBlockedThreads && state.timer == nil else { return }
    state.timer = Alarm(after: Self.checkInterval, repeats: true) { self.replaceBlockedWorkers() }
  }

  /// Returns false if the work must wait.
  private func startWorker(_ state: inout State) -> Bool {
    guard state.busy.isEmpty || WorkerThread.hasRoom else { return false }
    let worker = Worker()
    if !WorkerThread.start(name: name, { self.serve(as: worker, mayIdle: true) }) {
      guard state.busy.isEmpty else { return false }
      DispatchQueue(label: name).async { self.serve(as: worker, mayIdle: false) }
    }
    state.busy.append(worker)
    return true
  }

  private func serve(as worker: Worker, mayIdle: Bool) {
    var clock = clockid_t()
    if pthread_getcpuclockid(pthread_self(), &clock) == 0 { state.withLock { _ in worker.cpuClock = clock } }
    while true {
      switch nextStep(for: worker, mayIdle: mayIdle) {
      case .run(let work): work()
      case .end: return
      case .idle: if !waitForWork(as: worker) { return }
      }
    }
  }

  private enum Step {
    case run(@Sendable () -> Void)
    case idle, end
  }

  private func nextStep(for worker: Worker, mayIdle: Bool) -> Step {
    state.withLock { state in
      if worker.isBlocked { state.blockedCount -= 1 }
      worker.isBlocked = false
      worker.firstSight = nil
      let isSurplus = state.workingCount > width || (state.workingCount > 1 && WorkerThread.areTooMany)
      if !isSurplus, let work = state.backlog.popFirst() { return .run(work) }
      state.busy.removeAll { $0 === worker }
      if !state.backlog.isEmpty { watchForBlockedWorkers(&state) }
      guard mayIdle && !isSurplus else { return .end }
      state.idle.append(worker)
      return .idle
    }
  }

  private func waitForWork(as worker: Worker) -> Bool {
    if worker.wakeUp.wait(timeout: .now() + Self.idleLifetime) == .success { return true }
    let wasStillIdle = state.withLock { state in
      state.idle.firstIndex { $0 === worker }.map { state.idle.remove(at: $0) } != nil
    }
    if !wasStillIdle { worker.wakeUp.wait() }
    return !wasStillIdle
  }

  private func replaceBlockedWorkers() {
    state.withLock { state in
      guard !state.backlog.isEmpty else {
        state.timer = nil
        return
      }
      for worker in state.busy where !worker.isBlocked && isBlocked(worker) {
        worker.isBlocked = true
        state.blockedCount += 1
      }
      for _ in 0..<min(state.backlog.count, max(0, width - state.workingCount)) {
        addWorker(&state)?.wakeUp.signal()
      }
    }
  }

  /// A job that computes would gain nothing from more threads, so it gets a second before it counts as blocked.
  private func isBlocked(_ worker: Worker) -> Bool {
    guard let clock = worker.cpuClock else { return false }
    let sight = (time: Nanoseconds.now, cpuTime: Nanoseconds(reading: clock))
    guard let first = worker.firstSight else {
      worker.firstSight = sight
      return false
    }
    let age = sight.time - first.time
    return (age >= patience && sight.cpuTime - first.cpuTime < age / 100) || age > .second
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
