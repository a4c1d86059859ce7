internal import CLinux
import Dispatch
import EndpointCore
import Glibc

/// A private epoll set with curl's sockets and one timer, behind a single dispatch source.
///
/// Curl's sockets never get a source of their own, because curl may close one before saying so.
final class Poller {
  private struct Watch {
    /// Nil while curl has no interest in the socket.
    var pool: Unmanaged<ConnectionPool>?
    var registered: UInt32 = 0
    /// What curl asked for, which is more than is registered while events are ignored.
    var wanted: UInt32 = 0
    var ignored: UInt32 = 0
    /// Whether we opened the socket, and so will hear of its closing.
    var isOurs: Bool = false
  }

  static let descriptorCount: Int = 2
  private static let batchSize: Int = 256
  /// Sockets that are not reached within this time go first in the next round.
  private static let timePerRound: Nanoseconds = .second / 100
  private let epoll: Int32
  private let timer: Int32
  private var lease: DescriptorLease?
  private let source: any DispatchSourceRead
  private let events: UnsafeMutablePointer<epoll_event>
  @exclusivity(unchecked) private var watches: [Watch] = []
  private var unhandled: Range<Int> = 0..<0
  private var interruptionTime: Nanoseconds = 0
  private var armedTime: Nanoseconds = .max

  init(queue: DispatchQueue, lease: DescriptorLease, onReady: @escaping @Sendable () -> Void)
    throws(SystemFailure)
  {
    let epoll = epoll_create1(Int32(EPOLL_CLOEXEC))
    guard epoll >= 0 else { throw SystemFailure("create the event loop") }
    let timer = timerfd_create(CLOCK_MONOTONIC, Int32(TFD_CLOEXEC | TFD_NONBLOCK))
    var event = epoll_event(events: EPOLLIN.rawValue, data: epoll_data_t(fd: timer))
    guard timer >= 0, epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &event) == 0 else {
      let code = errno
      _ = (Glibc.close(epoll), Glibc.close(timer))
      throw SystemFailure("create the event loop's timer", code: code)
    }
    self.epoll = epoll
    self.timer = timer
    self.lease = lease
    events = .allocate(capacity: Self.batchSize)
    source = DispatchSource.makeReadSource(fileDescriptor: epoll, queue: queue)
    source.setEventHandler(handler: onReady)
    source.activate()
  }

  deinit { events.deallocate() }

  func close(then completion: @escaping @Sendable () -> Void) {
    source.setCancelHandler { [epoll, timer, lease = lease.take()] in
      defer { withExtendedLifetime(lease) {} }
      _ = (Glibc.close(epoll), Glibc.close(timer))
      completion()
    }
    source.cancel()
  }

  /// Hands ready sockets to their pools, without waiting. Returns whether anything was ready.
  func dispatchReadyEvents() -> Bool {
    let isResuming = !unhandled.isEmpty
    if !isResuming { unhandled = 0..<max(Int(epoll_wait(epoll, events, Int32(Self.batchSize), 0)), 0) }
    guard !unhandled.isEmpty else { return false }
    // Sockets that wait get as much time as the rest of the round took. Or a busy connection would starve handshakes.
    let start = Nanoseconds.now
    let end = start + max(Self.timePerRound, isResuming ? start - interruptionTime : 0)
    while let index = unhandled.popFirst() {
      let socket = events[index].data.fd
      if socket == timer {
        var expirations: UInt64 = 0
        _ = read(timer, &expirations, 8)
        armedTime = .max
      } else if let pool = self[socket].pool {
        pool.takeUnretainedValue().socketIsReady(socket, events: events[index].events)
      } else {
        register(socket, for: 0)
      }
      if unhandled.isEmpty { break }
      interruptionTime = .now
      if interruptionTime > end { break }
    }
    return true
  }

  /// Only ever moves the timer earlier: one needless wake-up is cheaper than a system call per request.
  func wake(noLaterThan time: Nanoseconds) {
    guard time < armedTime else { return }
    armedTime = time
    var setting = itimerspec()
    setting.it_value = timespec(tv_sec: Int(time / .second), tv_nsec: max(1, Int(time % .second)))
    timerfd_settime(timer, Int32(TFD_TIMER_ABSTIME), &setting, nil)
  }

  func watch(_ socket: Int32, for events: UInt32, by pool: ConnectionPool) {
    self[socket].pool = .passUnretained(pool)
    self[socket].wanted = events
    register(socket, for: events & ~self[socket].ignored)
  }

  /// Keeps curl from hearing of these events, although it has asked to.
  func ignore(_ events: UInt32, on socket: Int32) {
    self[socket].ignored = events
    guard let pool = self[socket].pool else { return }
    watch(socket, for: self[socket].wanted, by: pool.takeUnretainedValue())
  }

  func isWatched(_ socket: Int32) -> Bool { self[socket].pool != nil }

  func isWatchedForInput(_ socket: Int32) -> Bool {
    isWatched(socket) && self[socket].wanted & EPOLLIN.rawValue != 0
  }

  /// A kept-alive socket stays registered until it next stirs, which saves two system calls a request.
  func unwatch(_ socket: Int32, by pool: ConnectionPool) {
    let watch = self[socket]
    guard watch.pool?.toOpaque() == Unmanaged.passUnretained(pool).toOpaque() else { return }
    self[socket].pool = nil
    if !watch.isOurs || watch.registered != EPOLLIN.rawValue { register(socket, for: 0) }
  }

  func unwatchAll(by pool: ConnectionPool) {
    for socket in watches.indices { unwatch(Int32(socket), by: pool) }
  }

  /// Curl may have closed the number's last socket unannounced, and still count on its registration.
  func didOpen(_ socket: Int32) {
    let old = self[socket]
    self[socket] = Watch(pool: old.pool, wanted: old.wanted, isOurs: true)
    if old.pool != nil { register(socket, for: old.registered) }
  }

  func willClose(_ socket: Int32) {
    register(socket, for: 0)
    self[socket] = Watch()
  }

  private func register(_ socket: Int32, for events: UInt32) {
    let old = self[socket].registered
    guard events != old else { return }
    self[socket].registered = events
    var event = epoll_event(events: events, data: epoll_data_t(fd: socket))
    let operation = events == 0 ? EPOLL_CTL_DEL : old == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD
    guard epoll_ctl(epoll, operation, socket, &event) != 0, events != 0 else { return }
    // The socket was replaced unannounced. If this fails too, the request's own timer ends it.
    epoll_ctl(epoll, old == 0 ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event)
  }

  private subscript(socket: Int32) -> Watch {
    get { watches.indices.contains(Int(socket)) ? watches[Int(socket)] : Watch() }
    set {
      guard socket >= 0 else { return }
      if Int(socket) >= watches.count {
        watches += repeatElement(Watch(), count: Int(socket) + 64 - watches.count)
      }
      watches[Int(socket)] = newValue
    }
  }
}
