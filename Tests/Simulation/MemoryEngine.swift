import Endpoint

/// Stands where the event loop and libcurl do. The queue, the phase clock and the classifier are the real ones.
final class MemoryEngine: QueueingTransport, @unchecked Sendable {
  let transportContext: TransportContext
  let service: Service
  let scheduler: Scheduler
  let process: Int
  let admission: AdmissionQueue
  var transfers: [MemoryTransfer] = []
  private var groups: [String: (host: HostState, group: LaneGroup)] = [:]
  private var idleConnections: [DescriptorLease] = []

  init(context: TransportContext, connections: Int, process: Int, service: Service, scheduler: Scheduler) {
    (transportContext, self.process, self.service, self.scheduler) = (context, process, service, scheduler)
    admission = AdmissionQueue(limits: ConnectionLimits(perHost: connections, total: nil, queued: 1000))
  }

  var hasUserCodeBelow: Bool { false }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    try await MemoryTransfer(request, engine: self).run(sending: nil)!
  }

  func makeExchange(for hop: TransportRequest) throws -> any HopExchange {
    try MemoryTransfer(hop, engine: self)
  }

  /// Open streams are not counted, as by default.
  func makeSlot(for transfer: MemoryTransfer) -> ConnectionSlot {
    let isStream = !transfer.request.isDeliveredInMemory && !transfer.request.isDownload
    let key = "\(transfer.request.url.origin) \(isStream)"
    let host = groups[key]?.host ?? HostState(isUncapped: isStream)
    let group = groups[key]?.group ?? LaneGroup(host: host, multiplexes: false, isForStreams: isStream)
    groups[key] = (host, group)
    return ConnectionSlot(host: host, group: group, holder: transfer, wantsOwnConnection: false)
  }

  func admitWaiting() {
    while let slot = admission.nextAdmitted() { transfers.first { $0.slot === slot }?.dispatch() }
  }

  func shutDown(gracePeriod: Double) {
    transportContext.attempts?.close {}
    transportContext.shutdown?.fire()
    scheduler.after(gracePeriod) { [self] in
      for transfer in transfers { transfer.fail(.shutDown) }
      transportContext.attempts?.graceEnd.open()
    }
  }

  /// Like the loop's, these connections give way to anyone who waits for a descriptor.
  func fillBudget(for seconds: Double) {
    let budget = transportContext.budget
    while let lease = budget.lease(.sockets(1)) { idleConnections.append(lease) }
    budget.addHolder(self) { [self] in
      scheduler.run { while budget.shortfall > 0 && self.idleConnections.popLast() != nil {} }
    }
    scheduler.after(seconds) { [self] in
      budget.removeHolder(self)
      while idleConnections.popLast() != nil {}
    }
  }
}
