/// The time in which a download asks for no range, because the server has refused one.
///
/// It is a pacer so that it hears a refusal before a waiting range gets that connection.
final class RangePause: HopPacer {
  /// A range that was waiting for its turn has not been sent.
  struct Withdrawal: Error {}

  private let end: Locked<Nanoseconds> = Locked(0)
  private let latestRefusal: Locked<RangeSource.Refusal?> = Locked(nil)

  var isOn: Bool { .now < end.withLock { $0 } }

  /// It says best what to do next. A wait that still runs outranks any later refusal with a shorter one.
  var cause: RangeSource.Refusal? { isOn ? latestRefusal.withLock { $0 } : nil }

  func note(_ refusal: RangeSource.Refusal) {
    end.withLock { $0 = max($0, refusal.pauseEnd) }
    latestRefusal.withLock { if refusal.waitEnd >= $0?.waitEnd ?? 0 { $0 = refusal } }
  }

  func check(_ hop: TransportRequest) throws { if isOn { throw Withdrawal() } }
  func waitForTurn(_ hop: TransportRequest) {}
  func takeTurn(_ hop: TransportRequest) -> Bool { true }

  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
    guard case .success(let response) = outcome, response.statusCode >= 400 else { return }
    end.withLock { $0 = max($0, RangeSource.Refusal(response).pauseEnd) }
  }
}
