/// Holds users' decorators to a load's total time. A late one is cancelled and awaited, never abandoned.
///
/// The limit here only ever moves later. A decorator that shortens it may mean one try of several, so the
/// shorter limit is left to the stages that get that request.
final class DeadlineWatch: Sendable {
  private struct State {
    var expiry: Nanoseconds
    var alarm: Alarm?
    var isWatching: Bool = false
  }

  /// The engine has the same deadline and a better error, so it gets a head start.
  private static let slack: Nanoseconds = .second / 20
  private let startTime: Nanoseconds
  private let state: Locked<State>

  init(startTime: Nanoseconds, expiry: Nanoseconds) {
    self.startTime = startTime
    state = Locked(State(expiry: expiry))
  }

  func extend(to expiry: Nanoseconds) { state.withLock { $0.expiry = max($0.expiry, expiry) } }

  @inline(never) func send(_ request: TransportRequest, through transport: NextTransport)
    async throws
    -> TransportResponse
  {
    let isLate = Promise<Bool>()
    state.withLock { $0.isWatching = true }
    defer { state.withLock { $0 = State(expiry: $0.expiry) } }
    arm(isLate)
    let response = try await withThrowingTaskGroup { group in
      group.addTask {
        defer { isLate.settle(.success(false)) }
        return try await transport.send(request)
      }
      let wasCancelledHere = (try? await isLate.value) == true
      if wasCancelledHere { group.cancelAll() }
      do {
        guard let response = try await group.next() else { throw TransportError.cancelled }
        return response
      } catch {
        guard wasCancelledHere, let cancellation = TransportError(matching: error),
          cancellation.kind == .cancelled
        else { throw error }
        throw timeout(after: cancellation, hasEngine: transport.context.isEngine)
      }
    }
    if let reader = response.stream?.unreadReader, timeLeft < .max {
      let message =
        "the body had not ended within \(limitText) in total. Raise Timeouts.total if it needs longer."
      reader.fail(
        after: .nanoseconds(timeLeft),
        with: TransportError(kind: .interrupted, message: message, timeout: .total))
    }
    return response
  }

  private var timeLeft: Nanoseconds {
    let end = state.withLock { $0.expiry }.advanced(saturating: Self.slack)
    return end == .max ? .max : end - .now
  }

  private var limitText: String { (state.withLock { $0.expiry } - startTime).readableText }

  private func arm(_ isLate: Promise<Bool>) {
    let left = timeLeft
    guard left > 0 else { return isLate.settle(.success(true)) }
    state.withLock { state in
      if state.isWatching { state.alarm = Alarm(after: .nanoseconds(left)) { self.arm(isLate) } }
    }
  }

  /// Time lost in a decorator says nothing about the server, so it gets a kind that posts no event.
  private func timeout(after cancellation: TransportError, hasEngine: Bool) -> TransportError {
    let wasInDecorator = hasEngine && cancellation.metrics == nil
    let party = wasInDecorator ? "a decorator" : "the transport"
    var error = TransportError(
      kind: wasInDecorator ? .resources : .notResponding,
      message:
        "not finished within \(limitText) in total, while waiting for \(party). Raise Timeouts.total if it needs longer.",
      timeout: .total)
    error.metrics = cancellation.metrics
    return error
  }
}
