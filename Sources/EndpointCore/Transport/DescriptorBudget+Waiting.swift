extension DescriptorBudget {
  /// Waits for a lease off the loop, while idle connections give way. Nil if `limit` passes first.
  package func lease(_ claim: DescriptorClaim, by wait: Wait, within limit: Nanoseconds) async throws
    -> DescriptorLease?
  {
    if let lease = lease(claim) { return lease }
    let granted = Promise<DescriptorLease>()
    let ticket = enqueue(claim) { granted.settle(.success($0)) }
    defer { withdraw(ticket) }
    return try await wait.value(of: granted, within: limit)
  }

  /// The same within a request's limits.
  package func lease(_ claim: DescriptorClaim, for request: TransportRequest, in transport: TransportContext)
    async throws -> DescriptorLease
  {
    let queueLimit = Nanoseconds(
      clamping: request.options.timeouts.queue ?? transport.options.timeouts.queue ?? Defaults.queue)
    let wait = try Wait(for: "a file descriptor", by: request, in: transport).throughGracePeriod
    guard
      let lease = try await lease(claim, by: wait, within: max(queueLimit, Defaults.shortestDescriptorWait))
    else {
      throw TransportError(
        kind: .resources,
        message:
          "no file descriptor came free for the download in time. Raise the process's limit on open files.",
        timeout: .queue, requestWasSent: false)
    }
    return lease
  }
}
