import EndpointCore
import Glibc

/// Keeps libcurl from killing the daemon with SIGPIPE.
enum BrokenPipeGuard {
  private static let programsAction: Locked<sigaction?> = Locked(nil)

  /// Blocks the signal on this thread alone, so the program's own handling of it is left as it is.
  static func blockingSignal(_ work: () -> Void) {
    var brokenPipe = sigset_t()
    sigemptyset(&brokenPipe)
    sigaddset(&brokenPipe, SIGPIPE)
    var previous = sigset_t()
    pthread_sigmask(SIG_BLOCK, &brokenPipe, &previous)
    work()
    var noWait = timespec()
    sigtimedwait(&brokenPipe, nil, &noWait)
    pthread_sigmask(SIG_SETMASK, &previous, nil)
  }

  /// Makes a call into libcurl, and puts the program's handler back if this libcurl removes it.
  static func keepingHandler(_ call: () -> Void) {
    guard CurlLibrary.version.resetsSIGPIPEHandler else { return call() }
    // The default may be the doing of another transport's call, so the last real handler is remembered.
    let action = programsAction.withLock { known in
      var current = sigaction()
      sigaction(SIGPIPE, nil, &current)
      if current.__sigaction_handler.sa_handler != nil { known = current }
      return known
    }
    call()
    if var action { sigaction(SIGPIPE, &action, nil) }
  }
}
