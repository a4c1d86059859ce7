internal import CLinux
import Synchronization

/// Hands free memory back to the system after a burst. glibc would keep it for as long as the daemon runs.
package enum MemoryTrim {
  private static let isPending: Atomic<Bool> = Atomic(false)

  /// It trims twice, as the callers may hold on to their results for a moment.
  package static func soon() {
    guard !isPending.exchange(true, ordering: .relaxed) else { return }
    Task.detached(executorPreference: WorkerExecutor.background) {
      try? await Alarm.sleep(for: .seconds(1))
      malloc_trim(0)
      try? await Alarm.sleep(for: .seconds(4))
      isPending.store(false, ordering: .relaxed)
      malloc_trim(0)
    }
  }
}
