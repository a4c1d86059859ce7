extension DeadlineWatch {
  @inline(never) func send(_ request: TransportRequest, through transport: NextTransport)
    async throws
    -> TransportResponse
  {
    let isLate = Promise<Bool>()
    start(settling: isLate)
    defer { stop() }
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
        after: .nanoseconds(timeLeft), by: clock,
        with: TransportError(kind: .interrupted, message: message, timeout: .total))
    }
    return response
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
