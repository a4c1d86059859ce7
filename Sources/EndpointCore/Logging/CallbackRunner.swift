import Dispatch

/// Runs a load for a caller that wants a callback, and notices a callback queue that nobody drains.
package final class CallbackRunner: Sendable {
  private struct Watch {
    var queued: UInt64 = 0
    var started: UInt64 = 0
    var alarm: Alarm?
    var hasWarned: Bool = false
  }

  private static let warningDelay: Duration = .seconds(2)
  private let queue: DispatchQueue
  private let log: LogRoute
  private let watch: Locked<Watch> = Locked(Watch())

  package init(queue: DispatchQueue, log: LogRoute) {
    self.queue = queue
    self.log = log
  }

  /// Calls `completion` exactly once. The returned task cancels the load.
  package func start<Outcome>(
    _ load: @escaping () async -> Outcome, completion: @escaping (Outcome) -> Void
  ) -> Task<Void, Never> {
    let work = Handoff { () async -> () -> Void in
      let outcome = await load()
      return { completion(outcome) }
    }
    return Task(executorPreference: WorkerExecutor.background) { self.deliver(Handoff(await work.value())) }
  }

  /// Runs the load on the calling thread.
  package static func wait<Outcome>(for load: @escaping () async -> Outcome, completion: (Outcome) -> Void) {
    var outcome: Outcome?
    let work = Handoff { outcome = await load() }
    CallingThreadExecutor.run { await work.value() }
    if let outcome { completion(outcome) }
  }

  private func deliver(_ callback: Handoff<() -> Void>) {
    watch.withLock { watch in
      watch.queued += 1
      if watch.alarm == nil { arm(&watch) }
    }
    queue.async {
      self.watch.withLock { $0.started += 1 }
      callback.value()
    }
  }

  private func arm(_ watch: inout Watch) {
    guard !watch.hasWarned else { return }
    watch.alarm = Alarm(after: Self.warningDelay) { [weak self, started = watch.started] in
      self?.check(since: started)
    }
  }

  private func check(since started: UInt64) {
    let isStuck = watch.withLock { watch in
      watch.alarm = nil
      watch.hasWarned = watch.started == started
      if watch.started < watch.queued { arm(&watch) }
      return watch.hasWarned
    }
    guard isStuck else { return }
    WorkerExecutor.background.run { [log, label = queue.label] in
      log.warn(
        "a completion has waited \(Self.warningDelay.readableText) for the callback queue \"\(label)\". If it is the main "
          + "queue, call dispatchMain() or use an async main; or pass another callbackQueue.")
    }
  }
}
