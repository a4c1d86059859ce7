/// The time in which a download asks for no range, because the server has refused one.
final class RangePause: Sendable {
  private let end: Locked<Nanoseconds> = Locked(0)
  private let latestRefusal: Locked<RangeSource.Refusal?> = Locked(nil)

  var isOn: Bool { .now < end.withLock { $0 } }

  /// It says best what to do next. A wait that still runs outranks any later refusal with a shorter one.
  var cause: RangeSource.Refusal? { isOn ? latestRefusal.withLock { $0 } : nil }

  func note(_ refusal: RangeSource.Refusal) {
    end.withLock { $0 = max($0, refusal.pauseEnd) }
    latestRefusal.withLock { if refusal.waitEnd >= $0?.waitEnd ?? 0 { $0 = refusal } }
  }
}
