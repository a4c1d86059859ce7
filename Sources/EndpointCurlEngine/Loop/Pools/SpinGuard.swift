internal import CLinux
import EndpointCore
import Glibc

/// Rests an HTTP/2 socket whose events move nothing, as they would keep the loop spinning.
///
/// Most libcurls ask for events that they then leave unserved, while a stream waits for its reader, its source
/// or the server's window. Each rest ends by itself, so a wrong guess only delays.
final class SpinGuard: Scheduled {
  private static let maxFruitlessEvents: Int = 16
  private static let shortestRest: Nanoseconds = .second / 1000
  private static let longestRest: Nanoseconds = .second / 10

  private let poller: Poller
  private let timers: TimerHeap
  private let socket: Int32
  @exclusivity(unchecked) private var fruitless: (reads: Int, writes: Int) = (0, 0)
  @exclusivity(unchecked) private var nextRest: Nanoseconds = shortestRest
  @exclusivity(unchecked) private var restingEvents: UInt32 = 0
  private var lastUploadedSize: Int64 = 0

  init(socket: Int32, in pool: ConnectionPool) {
    self.socket = socket
    poller = pool.poller
    timers = pool.loop.timers
  }

  /// Events count as fruitless until there is progress. An upload through a small window moves for many events
  /// without a callback, so `uploadedSize` is asked before a rest.
  func note(events: UInt32, uploadedSize: () -> Int64) {
    var resting = restingEvents
    if events & EPOLLIN.rawValue != 0 {
      // Input may open the server's window, and so give curl something to write.
      fruitless = (fruitless.reads + 1, 0)
      resting &= ~EPOLLOUT.rawValue
      if fruitless.reads > Self.maxFruitlessEvents { resting = events }
    } else {
      fruitless.writes += 1
      if fruitless.writes > Self.maxFruitlessEvents { resting |= EPOLLOUT.rawValue }
    }
    guard resting != restingEvents else { return }
    if resting & ~restingEvents != 0 {
      let size = uploadedSize()
      guard exchange(&lastUploadedSize, with: size) == size else { return noteProgress() }
      timers.schedule(self, noLaterThan: .now + nextRest)
      nextRest = min(nextRest * 4, Self.longestRest)
    }
    rest(resting)
  }

  func noteProgress() {
    fruitless = (0, 0)
    guard nextRest != Self.shortestRest else { return }
    nextRest = Self.shortestRest
    timers.remove(self)
    rest(0)
  }

  /// The socket's number may soon be another connection's.
  func stop() { timers.remove(self) }

  override func timerFired(at now: Nanoseconds) {
    fruitless = (0, 0)
    rest(0)
  }

  private func rest(_ events: UInt32) {
    restingEvents = events
    poller.ignore(events, on: socket)
  }
}
