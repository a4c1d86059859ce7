import EndpointCore

/// A clock that moves only when a test moves it.
///
/// Give it to a ``TestTransporter``. Retries, rate limits, tokens, reconnecting, scripted delays and the limits
/// `firstByte`, `idle`, `queue` and `total` then all run on it.
///
/// ```swift
/// let clock = TestClock(skipsWaits: true)
/// let server = TestTransporter(clock: clock)
/// server.on(.get, "/plans", reply: .response(503, headers: ["Retry-After": "3"]), .response(200))
/// try await EndpointClient(baseURL: "https://billing.test", retry: RetryPolicy(), transport: server).get("plans")
/// print(clock.elapsed)  // 3 s, in no real time
/// ```
public final class TestClock: Clock, Sendable {
  /// A reading of a ``TestClock``.
  public struct Instant: InstantProtocol {
    fileprivate let elapsed: Duration

    /// A later reading.
    public func advanced(by duration: Duration) -> Instant { Instant(elapsed: elapsed + duration) }
    /// The time until another.
    public func duration(to other: Instant) -> Duration { other.elapsed - elapsed }
    /// Compares the readings.
    public static func < (left: Instant, right: Instant) -> Bool { left.elapsed < right.elapsed }
  }

  private struct Timer {
    let time: Nanoseconds
    /// False for a time limit, which nobody is waiting to reach.
    let isWait: Bool
    let action: @Sendable () -> Void
  }

  private struct State {
    var time: Nanoseconds = 0
    var timers: [Int: Timer] = [:]
    var lastID: Int = 0
    var useCount: Int = 0
    var isSkipping: Bool = false
    /// Opens at the next new wait.
    var newWait: Latch = Latch()

    /// A limit goes before a wait that ends at the same time.
    var first: (key: Int, value: Timer)? {
      timers.min {
        ($0.value.time, $0.value.isWait ? 1 : 0, $0.key) < ($1.value.time, $1.value.isWait ? 1 : 0, $1.key)
      }
    }
  }

  private static let quietMoment: Duration = .milliseconds(10)

  private let state: Locked<State> = Locked(State())
  private let skipsWaits: Bool
  private let start: Nanoseconds = .now

  /// Makes a clock that stands at zero.
  ///
  /// - Parameter skipsWaits: Whether it jumps to the end of the next wait by itself, whenever no call has used it for
  ///   10 real milliseconds. Where calls overlap and one may be busy for longer, move the clock yourself.
  public init(skipsWaits: Bool = false) { self.skipsWaits = skipsWaits }

  /// How far it has moved.
  public var elapsed: Duration { .nanoseconds(state.withLock { $0.time }) }

  /// The present reading.
  public var now: Instant { Instant(elapsed: elapsed) }

  /// One nanosecond.
  public var minimumResolution: Duration { .nanoseconds(1) }

  /// Moves the clock, and ends the waits and the limits on the way, in their order.
  ///
  /// A wait that begins because of that counts from the new time. To step through several, alternate with
  /// ``waitForSleepers(_:)``.
  public func advance(by duration: Duration) {
    advance(to: state.withLock { $0.time }.advanced(saturating: Nanoseconds(clamping: duration)))
  }

  /// Returns once `count` waits are on the clock, such as a retry's, a scripted delay or a `sleep` of your own.
  ///
  /// All who wait for one rate limit count as one. A time limit does not count.
  ///
  /// - Throws: An `invalidRequest` error after ten real seconds, so that a wrong test does not hang.
  public func waitForSleepers(_ count: Int = 1) async throws {
    let end = Nanoseconds.now + 10 * .second
    while true {
      let (present, newWait) = state.withLock { ($0.timers.values.count(where: \.isWait), $0.newWait) }
      if present >= count { return }
      guard try await Wait(in: TransportContext()).until(newWait, within: end - .now) else {
        throw TransportError.invalidRequest("after 10 s the TestClock has \(present) of \(count) sleepers")
      }
    }
  }

  /// Waits until the clock has been moved to `deadline`.
  public func sleep(until deadline: Instant, tolerance: Duration? = nil) async throws {
    try Task.checkCancellation()
    let woken = Promise<Void>()
    let cancel = add(
      at: { _ in Nanoseconds(clamping: deadline.elapsed) }, isWait: true, { woken.settle(.success(())) })
    defer { cancel() }
    do { try await woken.value } catch { throw CancellationError() }
  }

  /// What the decorators above a transporter wait and age on.
  var timeSource: TimeSource {
    TimeSource(
      now: { self.reading },
      scheduler: { delay, action in
        self.add(at: { $0.advanced(saturating: Nanoseconds(clamping: delay)) }, isWait: true, action)
      })
  }

  /// The caller may hold a lock that the action takes, so no action runs here.
  private func add(
    at time: (_ now: Nanoseconds) -> Nanoseconds, isWait: Bool, _ action: @escaping @Sendable () -> Void
  )
    -> @Sendable () -> Void
  {
    let (id, isDue, newWait) = state.withLock { state in
      let timer = Timer(time: time(state.time), isWait: isWait, action: action)
      state.lastID += 1
      state.useCount += 1
      state.timers[state.lastID] = timer
      return (state.lastID, timer.time <= state.time, isWait ? exchange(&state.newWait, with: Latch()) : nil)
    }
    newWait?.open()
    if isDue { WorkerExecutor.background.run { self.advance(by: .zero) } }
    if isWait && skipsWaits && !state.withLock({ exchange(&$0.isSkipping, with: true) }) {
      Task(executorPreference: WorkerExecutor.background) { try await self.skipWaits() }
    }
    return { [state] in _ = state.withLock { $0.timers.removeValue(forKey: id) } }
  }

  /// Moves from timer to timer while anyone waits. Each step comes after a quiet moment, so that the tasks which the
  /// last one woke have done their work at that time.
  private func skipWaits() async throws {
    while true {
      let earlierUses = state.withLock { $0.useCount }
      try await Alarm.sleep(for: Self.quietMoment)
      let (isSkipping, next) = state.withLock { state in
        state.isSkipping = state.timers.values.contains(where: \.isWait)
        return (state.isSkipping, state.useCount == earlierUses ? state.first?.value.time : nil)
      }
      guard isSkipping else { return }
      next.map(advance(to:))
    }
  }

  private func advance(to end: Nanoseconds) {
    func takeNext(_ state: inout State) -> Timer? {
      let next = state.first.flatMap { $0.value.time <= end ? state.timers.removeValue(forKey: $0.key) : nil }
      state.time = max(state.time, next?.time ?? end)
      return next
    }
    while let timer = state.withLock(takeNext) { timer.action() }
  }
}

extension TestClock: LimitClock {
  /// It starts at the real clock's reading, and stays short of `.max`, which stands for never.
  package var reading: Nanoseconds {
    state.withLock { state in
      state.useCount += 1
      return start + min(state.time, .max / 2)
    }
  }

  package func setAlarm(after delay: Nanoseconds, _ action: @escaping @Sendable () -> Void)
    -> @Sendable () -> Void
  {
    add(at: { $0.advanced(saturating: delay) }, isWait: false, action)
  }
}
