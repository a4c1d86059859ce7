import EndpointCore
import Foundation
import TestSupport

/// Runs every task and timer on one thread, in an order that the seed chooses. Time moves only when nothing can run.
///
/// Unchecked, like all of the simulation's classes, because only that thread touches it.
final class Scheduler: SimulatedSystem, @unchecked Sendable {
  private final class Timer: @unchecked Sendable {
    var time: Nanoseconds
    let interval: Nanoseconds?
    var action: (@Sendable () -> Void)?

    init(time: Nanoseconds, interval: Nanoseconds?, action: @escaping @Sendable () -> Void) {
      (self.time, self.interval, self.action) = (time, interval, action)
    }
  }

  private static let start: Nanoseconds = 1000 * .second
  private static let maxJobs = 500_000

  private(set) var now = start
  private(set) var runningTaskCount = 0
  private var random: SeededRandom
  private var ready: [@Sendable () -> Void] = []
  /// The next is last.
  private var timers: [Timer] = []
  private var jobCount = 0

  init(seed: UInt64) { random = SeededRandom(seed: seed) }

  /// Since the history began.
  var seconds: Double { (now - Self.start).inSeconds }
  var date: Date { Date(timeIntervalSince1970: 1_800_000_000 + seconds) }
  var timerCount: Int { timers.count { $0.action != nil } }

  func randomFraction() -> Double { .random(in: 0...1, using: &random) }

  func run(_ work: @escaping @Sendable () -> Void) { ready.append(work) }

  func schedule(after delay: Nanoseconds, repeats: Bool, _ action: @escaping @Sendable () -> Void)
    -> @Sendable () -> Void
  {
    let timer = Timer(time: now.advanced(saturating: delay), interval: repeats ? delay : nil, action: action)
    insert(timer)
    return { _ = timer.action.take() }
  }

  @discardableResult
  func after(_ seconds: Double, _ action: @escaping @Sendable () -> Void) -> @Sendable () -> Void {
    schedule(after: Nanoseconds(max(0, seconds) * 1e9), repeats: false, action)
  }

  @discardableResult
  func spawn(_ work: @escaping @Sendable () async -> Void) -> Task<Void, Never> {
    runningTaskCount += 1
    return Task(executorPreference: WorkerExecutor.background) {
      await work()
      self.runningTaskCount -= 1
    }
  }

  /// Runs until nothing is left to do within `limit` seconds. Returns false if the jobs never end.
  func runUntilIdle(within limit: Double) -> Bool {
    let end = now + Nanoseconds(limit * 1e9)
    while jobCount < Self.maxJobs {
      if ready.isEmpty {
        while let last = timers.last, last.action == nil { timers.removeLast() }
        guard let time = timers.last?.time, time <= end else { return true }
        now = time
        while timers.last?.time == time { fire(timers.removeLast()) }
      }
      jobCount += 1
      ready.swapAt(random.int(ready.indices), ready.count - 1)
      ready.removeLast()()
    }
    return false
  }

  private func fire(_ timer: Timer) {
    guard timer.action != nil else { return }
    ready.append { [self] in
      guard let interval = timer.interval else { return timer.action.take()?() ?? () }
      timer.action?()
      timer.time = now + interval
      insert(timer)
    }
  }

  private func insert(_ timer: Timer) {
    timers.insert(timer, at: (timers.lastIndex { $0.time > timer.time } ?? -1) + 1)
  }
}
