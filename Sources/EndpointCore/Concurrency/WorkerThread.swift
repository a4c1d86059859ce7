import Foundation

/// Starts the library's own threads. Dispatch would wait without end for one that the system refuses.
package enum WorkerThread {
  private struct State {
    var count: Int = 0
    /// After a refusal our threads make room, for a while, for those that Dispatch and the daemon need.
    var lowered: (ceiling: Int, until: Nanoseconds) = (0, 0)
  }

  private final class Start {
    let name: String
    let body: @Sendable () -> Void

    init(name: String, body: @escaping @Sendable () -> Void) {
      self.name = name
      self.body = body
    }
  }

  private static let maxCount: Int = 1024
  private static let state: Locked<State> = Locked(State())

  /// Whether there is room for a thread that would only add speed. Ours take at most a third of the system's limit.
  static var hasRoom: Bool {
    let ceiling = min(maxCount, ProcessLimit.threads / 3)
    return state.withLock { $0.count < ceiling && ($0.count < $0.lowered.ceiling || $0.lowered.until < .now) }
  }

  static var areTooMany: Bool {
    state.withLock { $0.lowered.until > 0 && $0.count > $0.lowered.ceiling && .now < $0.lowered.until }
  }

  /// Returns false if the system refused.
  package static func start(name: String, _ body: @escaping @Sendable () -> Void) -> Bool {
    let start = Unmanaged.passRetained(Start(name: name, body: body))
    state.withLock { $0.count += 1 }
    var thread = pthread_t()
    let code = withSignalsBlocked {
      pthread_create(&thread, nil, { WorkerThread.main($0) }, start.toOpaque())
    }
    guard code != 0 else { return pthread_detach(thread) == 0 }
    start.release()
    state.withLock { state in
      state.count -= 1
      state.lowered = (state.count / 2, .now + 10 * .second)
    }
    return false
  }

  private static func main(_ context: UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer? {
    guard let context else { return nil }
    let start = Unmanaged<Start>.fromOpaque(context).takeRetainedValue()
    Thread.current.name = start.name
    start.body()
    state.withLock { $0.count -= 1 }
    return nil
  }

  /// A new thread inherits the mask. So it never runs the daemon's handlers, nor dies of SIGPIPE or SIGXFSZ.
  private static func withSignalsBlocked(_ work: () -> Int32) -> Int32 {
    var blocked = sigset_t()
    sigfillset(&blocked)
    for fault in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS, SIGPROF] {
      sigdelset(&blocked, fault)
    }
    var previous = sigset_t()
    pthread_sigmask(SIG_BLOCK, &blocked, &previous)
    defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
    return work()
  }
}
