import Glibc

/// The process's soft limits as of now. A daemon may change them while it runs.
package enum ProcessLimit {
  package static var descriptors: Int { read(RLIMIT_NOFILE) }
  static var threads: Int { read(__RLIMIT_NPROC) }

  private static func read(_ resource: __rlimit_resource) -> Int {
    var limit = rlimit()
    return getrlimit(Int32(resource.rawValue), &limit) == 0 ? Int(clamping: limit.rlim_cur) : .max
  }
}
