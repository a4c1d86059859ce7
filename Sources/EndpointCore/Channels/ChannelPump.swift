/// A connection's bytes, under whatever TLS and proxy. No call waits.
package protocol ChannelSocket {
  func read(into buffer: UnsafeMutableRawBufferPointer) -> ChannelReading
  /// Returns how many bytes were taken. After none, the same bytes are offered again.
  func write(_ bytes: UnsafeRawBufferPointer) throws(TransportError) -> Int
  /// Returns false if it must be called again when there is room to write.
  func endOutput() throws(TransportError) -> Bool
  /// The bytes that were taken, and still wait for the peer to make room.
  var backlog: Int { get }
}

package enum ChannelReading {
  /// `isAll` saves the read that would find nothing.
  case bytes(count: Int, isAll: Bool)
  case nothingYet
  case end(TransportError?)
}

/// Moves bytes between a socket and its handler, one bounded turn at a time.
package struct ChannelPump {
  package enum Outcome {
    /// With `hasMore`, the next turn must come without waiting for the socket.
    case waiting(reads: Bool, writes: Bool, until: Nanoseconds, hasMore: Bool)
    case closed(TransportError?)
  }

  private enum OutputState { case open, ending, ended }

  /// What one turn may move in each direction, so that other connections get theirs.
  private static let turnBytes: Int = 1 << 20
  /// A larger buffer is freed when all is written, which keeps an idle connection small.
  private static let keptOutputBytes: Int = 8 << 10

  package let handler: any ChannelHandler
  package private(set) var bytesReceived: Int64 = 0
  package private(set) var bytesSent: Int64 = 0
  /// What came in one read with the 101.
  private var earlyInput: [UInt8]
  /// TLS may hold bytes that the socket no longer announces, so this stays set until a read finds nothing.
  private var mayHaveInput: Bool = true
  private var hasInputEnded: Bool = false
  private var output: [UInt8] = []
  private var writtenCount: Int = 0
  private var isBlocked: Bool = false
  private var outputState: OutputState = .open
  /// How far the peer had got when the socket was last seen to have a backlog.
  private var backlogMark: Int64?
  private var dueTime: Nanoseconds = .max

  package init(handler: any ChannelHandler, earlyInput: [UInt8] = []) {
    self.handler = handler
    self.earlyInput = earlyInput
  }

  package mutating func noteReadable() { mayHaveInput = true }

  package mutating func turn(
    on socket: some ChannelSocket, scratch: UnsafeMutableRawBufferPointer, at now: Nanoseconds
  ) -> Outcome {
    read(from: socket, into: scratch, at: now)
    if now >= dueTime { lookAtBacklog(of: socket, at: now) }
    handler.advance(at: now)
    while true {
      let isFlushed = write(to: socket, at: now)
      if handler.isClosing { lookAtBacklog(of: socket, at: now) }
      switch handler.demand(isFlushed: isFlushed, hasBacklog: backlogMark != nil, at: now) {
      case .close(let failure): return .closed(failure)
      case .endOutput: if outputState == .open { outputState = .ending }
      case .wait(let time):
        dueTime = time
        let reads = !hasInputEnded && handler.wantsInput
        return .waiting(
          reads: reads, writes: isBlocked, until: time,
          hasMore: (reads && mayHaveInput) || (!isFlushed && !isBlocked))
      }
    }
  }

  /// The kernel takes megabytes at once. A peer that is still reading those is alive, though a ping or a close frame waits behind them.
  private mutating func lookAtBacklog(of socket: some ChannelSocket, at now: Nanoseconds) {
    let backlog = socket.backlog
    let mark = bytesSent - Int64(backlog)
    if let backlogMark, mark > backlogMark { handler.noteWriting(at: now) }
    backlogMark = backlog > 0 ? mark : nil
  }

  private mutating func read(
    from socket: some ChannelSocket, into scratch: UnsafeMutableRawBufferPointer, at now: Nanoseconds
  ) {
    if !earlyInput.isEmpty {
      bytesReceived += Int64(earlyInput.count)
      exchange(&earlyInput, with: []).withUnsafeBytes { handler.take($0, at: now) }
    }
    var allowance = Self.turnBytes
    while mayHaveInput && !hasInputEnded && allowance > 0 && handler.wantsInput {
      switch socket.read(into: scratch) {
      case .bytes(let count, let isAll):
        mayHaveInput = !isAll
        // Tiny TLS records cost time too.
        allowance -= max(count, 4 << 10)
        bytesReceived += Int64(count)
        handler.take(UnsafeRawBufferPointer(rebasing: scratch[..<count]), at: now)
      case .nothingYet: mayHaveInput = false
      case .end(let failure):
        hasInputEnded = true
        handler.takeEndOfInput(failure)
      }
    }
  }

  /// Returns whether nothing is left to write.
  private mutating func write(to socket: some ChannelSocket, at now: Nanoseconds) -> Bool {
    do {
      switch outputState {
      case .open: return try writeBytes(to: socket, at: now)
      case .ending:
        isBlocked = try !socket.endOutput()
        if !isBlocked { outputState = .ended }
        return !isBlocked
      case .ended: return true
      }
    } catch {
      (outputState, isBlocked, output) = (.ended, false, [])
      // A peer that resets the connection has often said why.
      mayHaveInput = true
      handler.outputDidFail(error)
      return true
    }
  }

  private mutating func writeBytes(to socket: some ChannelSocket, at now: Nanoseconds) throws(TransportError)
    -> Bool
  {
    var allowance = Self.turnBytes
    while allowance > 0 {
      if writtenCount == output.count {
        output.removeAll(keepingCapacity: true)
        writtenCount = 0
        handler.refill(&output)
        if output.isEmpty {
          if output.capacity > Self.keptOutputBytes { output = [] }
          return true
        }
      }
      let count = try output.withUnsafeBytes { [writtenCount] bytes in
        Result { () throws(TransportError) in
          try socket.write(UnsafeRawBufferPointer(rebasing: bytes[writtenCount...]))
        }
      }.get()
      if isBlocked && count > 0 { handler.noteWriting(at: now) }
      isBlocked = count == 0
      if isBlocked { return false }
      writtenCount += count
      bytesSent += Int64(count)
      allowance -= count
    }
    return false
  }
}
