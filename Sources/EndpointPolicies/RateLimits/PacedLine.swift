import EndpointCore

/// The hops that wait for one origin, and its two paces. It reads no clock itself.
///
/// `departures` is the rate limit: a hop spends a turn of it when it has its connection and leaves. `releases` lets
/// hops out of the line at the same pace, so that they do not all queue for connections and come back.
struct PacedLine {
  /// Unchecked because the limiter's lock guards `isInLine`.
  final class Waiter: @unchecked Sendable {
    /// True when its turn has come, and false when it must think again.
    let wakeUp: Promise<Bool> = Promise()
    fileprivate let place: (load: Int, arrival: Int)
    fileprivate var isInLine: Bool = true

    fileprivate init(place: (Int, Int)) { self.place = place }
  }

  private(set) var count: Int = 0
  private var departures: Pace
  private var releases: Pace
  /// Those that have left are dropped when they get to the front, or outnumber the rest.
  private var waiters: Heap<Waiter> = Heap { $0.place < $1.place }
  private var arrivalCount: Int = 0

  init(pace: Pace) { (departures, releases) = (pace, pace) }

  var dueTime: Nanoseconds { max(departures.dueTime, releases.dueTime) }
  var holdEnd: Nanoseconds { departures.holdEnd }

  func isRested(at now: Nanoseconds) -> Bool { departures.isRested(at: now) }

  /// Returns false if the hop must join the line.
  mutating func releaseAtOnce(at now: Nanoseconds) -> Bool {
    guard count == 0, dueTime <= now else { return false }
    releases.spend(at: now)
    return true
  }

  /// A load that began before the first in the line has nobody ahead of it.
  func expectedWait(from place: Int, at now: Nanoseconds) -> Nanoseconds {
    let ahead = waiters.first.map { place < $0.place.load } ?? true ? 0 : count
    return max(0, dueTime - now).advanced(
      saturating: Nanoseconds(min(Double(departures.interval) * Double(ahead), 1e18)))
  }

  mutating func join(at place: Int) -> Waiter {
    arrivalCount += 1
    count += 1
    let waiter = Waiter(place: (place, arrivalCount))
    waiters.insert(waiter)
    return waiter
  }

  mutating func remove(_ waiter: Waiter) {
    guard exchange(&waiter.isInLine, with: false) else { return }
    count -= 1
    while waiters.first?.isInLine == false { waiters.removeFirst() }
    if waiters.count > 2 * count + 16 { waiters.removeAll { !$0.isInLine } }
  }

  /// The next whose turn has come.
  mutating func releaseFirst(at now: Nanoseconds) -> Waiter? {
    guard let first = waiters.first, dueTime <= now else { return nil }
    releases.spend(at: now, hasWaited: true)
    remove(first)
    return first
  }

  /// Returns false if the hop may not leave yet.
  mutating func depart(at now: Nanoseconds) -> Bool {
    guard departures.dueTime <= now else { return false }
    departures.spend(at: now, hasWaited: count > 0)
    return true
  }

  /// A hop that was released has not left.
  mutating func refundRelease() { releases.refund() }

  /// Empties the line, as a longer hold may pass its waiters' limits, or send them to another replica.
  mutating func hold(until time: Nanoseconds) -> [Waiter] {
    guard time > holdEnd else { return [] }
    departures.hold(until: time)
    releases.hold(until: time)
    var woken: [Waiter] = []
    while let first = waiters.first {
      remove(first)
      woken.append(first)
    }
    return woken
  }
}
