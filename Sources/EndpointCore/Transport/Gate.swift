/// The last step before a hop leaves: asks its hooks, at a moment when nothing else keeps it waiting.
///
/// 1. If it is paced, it waits until its turn is near, and then for a connection slot.
/// 2. The hooks check it, the pacers give it its turn, and it is signed.
/// 3. Without a turn it gives the slot back, and starts again ahead of those that came later.
/// 4. If it has to wait after all, it is asked about again when that is over. It then keeps its slot while it waits
///    for another turn, or it would also lose the descriptor that it waited for, and its count of refusals. So a hop that is not paced, and finds a
///    slot free, is handed to the engine only once.
/// 5. The hooks hear the outcome, the pacers before any of a user's.
struct Gate: Sendable {
  /// A hop whose signature takes longer, as for a large file, needs another turn.
  private static var longestTurn: Nanoseconds { .second / 20 }

  /// Nil for a transport that has no queue.
  let queue: (any QueueingTransport)?
  let context: TransportContext

  /// `sendDirectly` is for a transport that has no queue.
  @inline(__always) nonisolated(nonsending) func pass(
    _ hop: TransportRequest,
    orSend sendDirectly: nonisolated(nonsending) (TransportRequest) async throws -> TransportResponse
  ) async throws -> TransportResponse {
    var exchange: (any HopExchange)?
    defer { exchange?.releaseSlot() }
    var outcome: Result<TransportResponse, any Error>
    do {
      outcome = .success(try await send(hop, &exchange, orSend: sendDirectly))
    } catch {
      outcome = .failure(error)
    }
    for hook in hop.load.hooks.all { await hook.didEnd(hop, with: outcome) }
    return try outcome.get()
  }

  @inline(__always) private nonisolated(nonsending) func send(
    _ hop: TransportRequest, _ exchange: inout (any HopExchange)?,
    orSend sendDirectly: nonisolated(nonsending) (TransportRequest) async throws -> TransportResponse
  ) async throws -> TransportResponse {
    var hasHadTurn = false
    while true {
      if exchange == nil {
        exchange =
          hop.load.hooks.pacers.isEmpty ? try queue?.makeExchange(for: hop) : try await awaitTurnAndSlot(hop)
      }
      guard try admits(hop) else {
        if hasHadTurn { try await awaitTurn(hop) } else { exchange.take()?.releaseSlot() }
        continue
      }
      hasHadTurn = true
      let signed = hop.load.hooks.signers.isEmpty || hop.hasCrossedOrigins ? hop : try await sign(hop)
      let response =
        if let exchange { try await exchange.send(signed) } else {
          try await sendDirectly(signed.withoutHooks)
        }
      guard var response else { continue }
      response.noteSent(signed)
      for case let signer as any InterpretingSigner in hop.load.hooks.signers {
        signer.interpret(&response, to: hop)
      }
      return response
    }
  }

  private nonisolated(nonsending) func awaitTurn(_ hop: TransportRequest) async throws {
    for pacer in hop.load.hooks.pacers {
      try hop.load.hooks.check(hop)
      try Wait(for: "its turn", by: hop, in: context).throughGracePeriod.check()
      try await pacer.waitForTurn(hop)
    }
  }

  private nonisolated(nonsending) func awaitTurnAndSlot(_ hop: TransportRequest) async throws -> (
    any HopExchange
  )? {
    try await awaitTurn(hop)
    let exchange = try queue?.makeExchange(for: hop)
    try await exchange?.awaitSlot()
    return exchange
  }

  @inline(never) private func admits(_ hop: TransportRequest) throws -> Bool {
    var isAdmitted = false
    defer { if !isAdmitted { hop.progress?.keepPlace() } }
    try hop.load.hooks.check(hop)
    isAdmitted = hop.load.hooks.pacers.allSatisfy { $0.takeTurn(hop) }
    return isAdmitted
  }

  private nonisolated(nonsending) func sign(_ hop: TransportRequest) async throws -> TransportRequest {
    var signed = hop
    let start = Nanoseconds.now
    for signer in hop.load.hooks.signers { try await signer.sign(&signed) }
    guard signed.origin == hop.origin, signed.method == hop.method, signed.body?.data == hop.body?.data else {
      throw TransportError.invalidRequest("a hook may change only the headers, the path and the query")
    }
    try signed.headers.validate()
    if .now - start > Self.longestTurn { while try !admits(hop) { try await awaitTurn(hop) } }
    return signed
  }
}

extension TransportRequest {
  /// A transport of the user's own may hand the hop to another of ours, which must not ask them again.
  fileprivate var withoutHooks: TransportRequest {
    var request = self
    request.load.hooks = HopHooks()
    return request
  }
}
