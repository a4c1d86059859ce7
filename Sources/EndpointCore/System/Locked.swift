import Glibc

/// A value behind a lock.
///
/// The standard library's `Mutex` is invisible to the thread sanitizer, which would then report every use,
/// also in our users' programs. Unchecked because `mutex` guards the value.
@usableFromInline package final class Locked<Value>: @unchecked Sendable, CustomReflectable {
  @usableFromInline let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)
  @usableFromInline @exclusivity(unchecked) var value: Value

  package init(_ value: Value) {
    self.value = value
    pthread_mutex_init(mutex, nil)
  }

  deinit {
    pthread_mutex_destroy(mutex)
    mutex.deallocate()
  }

  @inlinable package func withLock<Result>(_ body: (inout Value) throws -> Result) rethrows -> Result {
    pthread_mutex_lock(mutex)
    defer { pthread_mutex_unlock(mutex) }
    return try body(&value)
  }

  /// `dump` would read the value without the lock, and it may be a token.
  @usableFromInline package var customMirror: Mirror { Mirror(self, children: []) }
}
