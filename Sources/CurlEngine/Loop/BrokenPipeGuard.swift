import Glibc

/// Keeps a write to a closed socket from raising SIGPIPE, which would kill the daemon.
///
/// The signal is blocked on this thread alone, so the program's own handling of it is left as it is.
enum BrokenPipeGuard {
  static func protect(_ work: () -> Void) {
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
}
