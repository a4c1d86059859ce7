/// The time in which a download asks for no range, because the server has refused one.
///
/// It is a pacer so that it hears a refusal before a waiting range gets that connection.
final class RangePause: HopPacer {
  /// A range that was waiting for its turn has not been sent.
  struct Withdrawal: Error {}

  private let state: Locked<(end: Nanoseconds, cause: RangeSource.Refusal?)> = Locked((0, nil))

  var isOn: Bool { .now < state.withLock { $0.end } }

  /// It says best what to do next. A wait that still runs outranks any later refusal with a shorter one.
  var cause: RangeSource.Refusal? { state.withLock { .now < $0.end ? $0.cause : nil } }

  func note(_ refusal: RangeSource.Refusal) {
    state.withLock {
      $0.end = max($0.end, refusal.pauseEnd)
      if refusal.waitEnd >= $0.cause?.waitEnd ?? 0 { $0.cause = refusal }
    }
  }

  func check(_ hop: TransportRequest) throws {
    guard isOn else { return }
    throw TransportError(
      kind: .cancelled, message: "the server has refused another range", causedBy: Withdrawal()
    ).sent(false)
  }

  func waitForTurn(_ hop: TransportRequest) {}
  func takeTurn(_ hop: TransportRequest) -> Bool { true }

  /// Only a wait counts here. A decorator of hops may yet mend any other refusal.
  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
    guard case .success(var response) = outcome, hop.headers["Range"] != nil else { return }
    response.attachment = nil
    let refusal = RangeSource.Refusal(response)
    if refusal.waitEnd > .now { note(refusal) }
  }
}
