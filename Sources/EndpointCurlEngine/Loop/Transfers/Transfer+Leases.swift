import EndpointCore

/// Staying within the descriptor budget. A transfer claims nothing until it has its turn with its host.
extension Transfer {
  /// What it needs beside a socket, if anything.
  var shareClaim: DescriptorClaim? {
    let files =
      (request.isDownload ? request.load.download?.fileCount ?? 0 : 0)
      + (sending.isProduced && request.body?.hasFile == true ? 1 : 0)
    return files > 0 ? .files(files) : isStream ? .stream : nil
  }

  var isStream: Bool { !request.isDeliveredInMemory && !request.isDownload }

  /// Returns false if the transfer now waits, and will be dispatched again. Curl must not have it.
  func obtain(_ claim: DescriptorClaim) -> Bool {
    if leases.obtain(claim) { return true }
    do {
      try loop.admission.beginWaitingForBudget()
    } catch {
      fail(error)
      return false
    }
    leases.wait(for: claim) { [loop] lease in loop.run { self.didObtain(lease) } }
    trace?.note("waiting for a file descriptor")
    enter(.awaitingDescriptors)
    return false
  }

  func releaseLeases() {
    if leases.awaited != nil { loop.admission.endWaitingForBudget() }
    leases.releaseAll()
  }

  private func didObtain(_ lease: DescriptorLease) {
    guard let claim = leases.awaited?.claim else { return }
    loop.admission.endWaitingForBudget()
    leases.accept(lease, for: claim)
    dispatch()
  }
}
