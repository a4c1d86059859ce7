/// Keeps a download to its `maxBytesPerSecond`, over all its connections.
final class BytePace: Sendable {
  private let rate: Int
  private let wait: Wait
  private let due: Locked<Nanoseconds> = Locked(.now)

  /// `wait` bounds the pacing, also of bytes that have already arrived.
  init(bytesPerSecond: Int, wait: Wait) {
    rate = bytesPerSecond
    self.wait = wait
  }

  /// How many bytes to pass at a time.
  var step: Int { max(1, rate / 20) }

  /// Waits until `count` more bytes are due. A stall earns at most a tenth of a second of credit.
  func admit(_ count: Int) async throws {
    let now = Nanoseconds.now
    let time = due.withLock { due in
      due = max(due, now - .second / 10) + Nanoseconds(Double(count) / Double(rate) * 1e9)
      return due
    }
    if time > now { try await wait.sleep(for: .nanoseconds(time - now)) }
  }
}
