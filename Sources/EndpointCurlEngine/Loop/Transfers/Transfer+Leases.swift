import EndpointCore

/// Staying within the descriptor budget. A transfer claims nothing until it has its turn with its host.
extension Transfer {
  /// What it needs beside a socket, if anything.
  var shareClaim: DescriptorClaim? {
    let files =
      (isDownload ? request.load.download?.fileCount ?? 0 : 0)
      + (sending.isProduced && request.body?.hasFile == true ? 1 : 0)
    return files > 0 ? .files(files) : isStream ? .stream : nil
  }

  var holdsShare: Bool { isDownload && request.load.download?.fileCount == 0 }

  var isStream: Bool { !isDeliveredInMemory && !isDownload }

  /// Returns false if the transfer now waits, and will be dispatched again. Curl must not have it.
  func obtain(_ claim: DescriptorClaim) -> Bool {
    if leases.obtain(claim) { return true }
    guard let slot else { return false }
    do {
      try loop.admission.beginWaitingForBudget(slot, isForShare: claim.use != .brief)
    } catch {
      fail(error)
      return false
    }
    leases.wait(for: claim) { [loop] lease in loop.run { self.didObtain(lease, for: claim) } }
    trace?.note("waiting for a file descriptor")
    enter(.awaitingDescriptors)
    return false
  }

  func releaseLeases() {
    if leases.awaited != nil, let slot { loop.admission.endWaitingForBudget(slot) }
    leases.releaseAll()
  }

  private func didObtain(_ lease: DescriptorLease, for claim: DescriptorClaim) {
    // One that was granted for an earlier wait is given back.
    guard let slot, leases.awaited?.claim == claim else { return }
    loop.admission.endWaitingForBudget(slot)
    leases.accept(lease, for: claim)
    dispatch()
  }
}
