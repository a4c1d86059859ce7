internal import CLinux
import Glibc

/// glibc reserves 64 MiB of address space for each thread's heap. Under a limit those leave no room, and Swift
/// aborts at the first allocation that fails.
package enum MallocArenas {
  /// Keeps them to a quarter of the limit, unless there is none or the environment has chosen.
  package static let fitToAddressSpace: Void = {
    let limit = ProcessLimit.addressSpace
    guard limit < .max, getenv("MALLOC_ARENA_MAX") == nil else { return }
    mallopt(
      M_ARENA_MAX,
      Int32(clamping: max(1, min(limit / 4 / (64 << 20), 8 * sysconf(Int32(_SC_NPROCESSORS_ONLN))))))
  }()
}
