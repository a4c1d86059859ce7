import EndpointCore
import Synchronization

/// The requests that are under way for entries. Others wait for them, and a change of their resource spoils them.
final class CacheFills: Sendable {
  enum Ending: Sendable {
    /// An answer came, and has been stored if it can be.
    case answered
    case failed
    /// Its caller left, or its resource changed, so another should take its place.
    case abandoned
  }

  /// What sets the speed of a body that is arriving.
  struct Pace {
    var hasLength: Bool = false
    /// Whether its reader always takes what has come, as a download with no rate does.
    var isReadEagerly: Bool = false
    var isWaitingForServer: Bool = false
  }

  /// What those who wait can see of a request.
  final class Watch: Sendable {
    fileprivate let ending: Locked<Ending?> = Locked(nil)
    fileprivate let hasEnded: Latch = Latch()
    /// Zero until the head has come.
    fileprivate let progress: Atomic<Int> = Atomic(0)
    fileprivate let isSpoiled: Atomic<Bool> = Atomic(false)

    fileprivate let isSuperseded: Atomic<Bool> = Atomic(false)
    /// When its head came.
    fileprivate let answerMoment: Atomic<Int> = Atomic(.max)
    fileprivate let key: CacheKey
    private let timeouts: Timeouts
    fileprivate let pace: Locked<Pace> = Locked(Pace())

    fileprivate let load: LoadProgress?

    fileprivate init(for key: CacheKey, by load: LoadProgress?, timeouts: Timeouts) {
      (self.key, self.load, self.timeouts) = (key, load, timeouts)
    }

    /// Nil if the waiter had better go by itself: when the server is too slow for its own timeouts, or half a
    /// second after the head, unless the body has a length and only the server holds it up.
    func awaitEnding(by wait: Wait, under own: Timeouts) async throws -> Ending? {
      let start = Nanoseconds.now
      let isAlike = timeouts.firstByte == own.firstByte && timeouts.idle == own.idle
      let headLimit = isAlike ? .max : Nanoseconds(clamping: own.firstByte ?? Defaults.firstByte)
      var seen = 0
      while true {
        let (count, pace) = (progress.load(ordering: .relaxed), pace.withLock { $0 })
        let isAtFullSpeed =
          pace.hasLength
          && (count == seen
            ? isAlike && pace.isWaitingForServer : pace.isReadEagerly || pace.isWaitingForServer)
        let left = (count == 0 ? headLimit : .max) - (.now - start)
        guard left > 0, seen == 0 || isAtFullSpeed else {
          return nil
        }
        seen = count
        if try await wait.until(hasEnded, within: min(left, .second / 2)) { return ending.withLock { $0 } }
      }
    }
  }

  /// One request's place among them. Releasing it abandons it.
  final class Fill: Sendable {
    /// The store's, from before the request.
    let changeStamp: UInt64
    private let watch: Watch
    private let key: CacheKey
    private let fills: CacheFills
    private let start: Int

    fileprivate init(_ watch: Watch, for key: CacheKey, changeStamp: UInt64, in fills: CacheFills) {
      self.changeStamp = changeStamp
      self.watch = watch
      self.key = key
      self.fills = fills
      start = fills.nextMoment()
    }

    deinit { end(.abandoned) }

    /// Whether its answer may be older than a change that has been made since.
    var isSpoiled: Bool { watch.isSpoiled.load(ordering: .sequentiallyConsistent) }

    /// Whether an answer has been accepted that was asked for after this one had come.
    var isSuperseded: Bool { watch.isSuperseded.load(ordering: .sequentiallyConsistent) }

    /// Its answer has been accepted.
    func supersedeOlder() { fills.supersede(key, answeredBefore: start) }

    func noteProgress() { watch.progress.wrappingAdd(1, ordering: .relaxed) }

    func notePace(_ change: (inout Pace) -> Void) { watch.pace.withLock(change) }

    /// Waiting for an answer that cannot be shared only delays the others, so that is remembered.
    func noteAnswer(canBeShared: Bool) {
      noteProgress()
      watch.answerMoment.store(fills.nextMoment(), ordering: .relaxed)
      fills.state.withLock { $0.unshared[key.hashValue] = canBeShared ? nil : true }
      if !canBeShared { release(.answered) }
    }

    func end(_ ending: Ending) {
      fills.state.withLock { state in
        state.all[key.resource]?[ObjectIdentifier(watch)] = nil
        if state.all[key.resource]?.isEmpty == true { state.all[key.resource] = nil }
      }
      release(isSpoiled ? .abandoned : ending)
    }

    /// Lets those who wait for it go on.
    func release(_ ending: Ending) {
      fills.state.withLock { if $0.leaders[key] === watch { $0.leaders[key] = nil } }
      watch.ending.withLock { $0 = $0 ?? ending }
      watch.hasEnded.open()
    }
  }

  enum Role {
    case fetch(Fill)
    case follow(Watch)
  }

  private struct State {
    var all: [String: [ObjectIdentifier: Watch]] = [:]
    var leaders: [CacheKey: Watch] = [:]
    var unshared: RecentValues<Int, Bool> = RecentValues(capacity: 8192)
  }

  private let state: Locked<State> = Locked(State())
  private let moments: Atomic<Int> = Atomic(0)

  /// A load never waits for itself, as its decorator has sent the second request so as not to.
  func begin(
    _ key: CacheKey, by load: LoadProgress?, changeStamp: UInt64, under timeouts: Timeouts, mayFollow: Bool
  ) -> Role {
    let own = Watch(for: key, by: load, timeouts: timeouts)
    let leader = state.withLock { state -> Watch? in
      let leader = state.leaders[key].flatMap { $0.isSpoiled.load(ordering: .relaxed) ? nil : $0 }
      if let leader, mayFollow, leader.load !== load, state.unshared[key.hashValue] == nil { return leader }
      state.leaders[key] = leader ?? own
      state.all[key.resource, default: [:]][ObjectIdentifier(own)] = own
      return nil
    }
    return leader.map(Role.follow) ?? .fetch(Fill(own, for: key, changeStamp: changeStamp, in: self))
  }

  /// Numbers that tell which of two things came first.
  func nextMoment() -> Int { moments.wrappingAdd(1, ordering: .relaxed).newValue }

  func supersede(_ key: CacheKey, answeredBefore moment: Int) {
    state.withLock { state in
      for watch in (state.all[key.resource] ?? [:]).values
      where watch.key == key && watch.answerMoment.load(ordering: .relaxed) < moment {
        watch.isSuperseded.store(true, ordering: .sequentiallyConsistent)
      }
    }
  }

  func spoil(_ resource: String) { state.withLock { Self.spoil($0.all[resource] ?? [:]) } }

  func spoilAll() { state.withLock { for watches in $0.all.values { Self.spoil(watches) } } }

  private static func spoil(_ watches: [ObjectIdentifier: Watch]) {
    for watch in watches.values { watch.isSpoiled.store(true, ordering: .sequentiallyConsistent) }
  }
}
