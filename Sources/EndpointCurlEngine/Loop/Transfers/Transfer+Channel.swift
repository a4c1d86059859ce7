import EndpointCore

/// Serving a connection after its 101. The transfer keeps its slot and its descriptors until the connection closes.
extension Transfer {
  func handOverChannel(_ upgrading: Upgrading) {
    upgrading.isHandedOver = true
    upgrading.socket?.watch(reads: false, writes: false)
    updateMetrics(at: .now)
    var response = makeResponse()
    response.attachment = .channel(
      UpgradedChannel(
        sentHeaders: request.headers, attach: { handler in self.loop.run { self.attach(handler) } },
        wake: { self.loop.submit(.resume(self)) }, cancel: { self.loop.submit(.cancel(self)) }))
    handOver(.success(response))
  }

  private func attach(_ handler: any ChannelHandler) {
    guard let upgrading, isRunning else { return handler.didClose(upgrading?.ending ?? .cancelled) }
    upgrading.pump = ChannelPump(handler: handler, earlyInput: exchange(&upgrading.earlyInput, with: []))
    if loop.isShuttingDown { handler.beginShutdown() }
    serveUpgrade()
  }

  func beginShutdown() {
    guard let handler = upgrading?.pump?.handler else { return }
    handler.beginShutdown()
    serveUpgrade()
  }

  /// The socket has stirred, a timer is due, or the handler has asked for a turn.
  func serveUpgrade(isReadable: Bool = false) {
    guard let upgrading, let socket = upgrading.socket else { return }
    guard upgrading.isHandedOver else { return continueOpening(upgrading) }
    if isReadable { upgrading.pump?.noteReadable() }
    switch upgrading.pump?.turn(on: socket, scratch: loop.scratch, at: .now) {
    case .closed(let failure?): fail(failure)
    case .closed(nil): succeed()
    case .waiting(let reads, let writes, let time, let hasMore):
      socket.watch(reads: reads, writes: writes)
      if hasMore { loop.submit(.resume(self)) }
      upgrading.nextTime = time
      reschedule()
    case nil: reschedule()
    }
  }

  /// The handler holds the transfer, so the transfer lets go of it here.
  func endChannel(_ upgrading: Upgrading, failure: TransportError?) {
    upgrading.ending = failure
    upgrading.pump.take()?.handler.didClose(failure)
  }
}
