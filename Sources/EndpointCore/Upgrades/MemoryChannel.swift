import Dispatch

/// Two channels that are joined in memory, for a scripted server. Both ends run the same code as over a socket.
///
/// Unchecked because `queue` guards the ends.
package final class MemoryChannel: @unchecked Sendable {
  /// One direction's bytes.
  private final class Pipe {
    var bytes: [UInt8] = []
    var hasWriterEnded: Bool = false
    var hasReaderEnded: Bool = false
    var didChange: Bool = false
  }

  private final class End: ChannelSocket {
    let input: Pipe
    let output: Pipe
    var pump: ChannelPump?
    var alarm: Alarm?

    init(input: Pipe, output: Pipe) { (self.input, self.output) = (input, output) }

    func read(into buffer: UnsafeMutableRawBufferPointer) -> ChannelReading {
      guard !input.bytes.isEmpty else { return input.hasWriterEnded ? .end(nil) : .nothingYet }
      input.didChange = true
      buffer.copyBytes(from: input.bytes)
      return .bytes(count: exchange(&input.bytes, with: []).count, isAll: false)
    }

    func write(_ bytes: UnsafeRawBufferPointer) throws(TransportError) -> Int {
      guard !output.hasReaderEnded else {
        throw TransportError(kind: .interrupted, message: "the other end is closed")
      }
      let taken = bytes.prefix(MemoryChannel.capacity - output.bytes.count)
      output.bytes += taken
      if !taken.isEmpty { output.didChange = true }
      return taken.count
    }

    var backlog: Int { 0 }

    func endOutput() -> Bool {
      (output.hasWriterEnded, output.didChange) = (true, true)
      return true
    }

    func close(_ failure: TransportError?) {
      _ = endOutput()
      input.hasReaderEnded = true
      alarm = nil
      pump.take()?.handler.didClose(failure)
    }
  }

  private static let capacity: Int = 64 << 10
  private let queue: DispatchQueue = DispatchQueue(label: "endpoint.memory-channel")
  private let ends: [End]
  package let sentHeaders: HeaderFields

  package init(sentHeaders: HeaderFields) {
    let (up, down) = (Pipe(), Pipe())
    ends = [End(input: down, output: up), End(input: up, output: down)]
    self.sentHeaders = sentHeaders
  }

  package func makeClientEnd() -> UpgradedChannel { channel(at: 0) }

  package func acceptBytes() throws -> UpgradedConnection {
    try UpgradedConnection(
      channel(at: 1), after: TransportResponse(statusCode: 101, headers: sentHeaders), source: nil,
      closeTimeout: Timeouts.never)
  }

  /// Cuts the server's end off, after what it has been able to write.
  package func dropServerEnd(then completion: @escaping @Sendable () -> Void) {
    queue.async { [self] in
      run()
      ends[1].close(.cancelled)
      run()
      completion()
    }
  }

  package func channel(at index: Int) -> UpgradedChannel {
    UpgradedChannel(
      sentHeaders: sentHeaders, isInMemory: true,
      attach: { handler in self.run { self.ends[index].pump = ChannelPump(handler: handler) } },
      wake: { self.run {} },
      cancel: { self.run { self.ends[index].close(.cancelled) } })
  }

  private func run(after change: @escaping @Sendable () -> Void) {
    queue.async {
      change()
      self.run()
    }
  }

  /// Gives both ends turns until neither can go on.
  private func run() {
    withUnsafeTemporaryAllocation(byteCount: Self.capacity, alignment: 1) { scratch in
      var hasMore = true
      while hasMore {
        hasMore = false
        for end in ends {
          if turn(of: end, scratch: scratch) { hasMore = true }
          for pipe in [end.input, end.output] where exchange(&pipe.didChange, with: false) { hasMore = true }
        }
      }
    }
  }

  private func turn(of end: End, scratch: UnsafeMutableRawBufferPointer) -> Bool {
    guard var pump = end.pump.take() else { return false }
    let now = Nanoseconds.now
    pump.noteReadable()
    let outcome = pump.turn(on: end, scratch: scratch, at: now)
    end.pump = pump
    switch outcome {
    case .closed(let failure):
      end.close(failure)
      return false
    case .waiting(_, _, let time, let hasMore):
      end.alarm = time == .max ? nil : Alarm(after: .nanoseconds(time - now), on: queue) { self.run() }
      return hasMore
    }
  }
}
