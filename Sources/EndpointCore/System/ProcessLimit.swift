import Foundation

/// The process's soft limits as of now. A daemon may change them while it runs.
package enum ProcessLimit {
  package static var descriptors: Int { read(RLIMIT_NOFILE) }
  static var addressSpace: Int { read(RLIMIT_AS) }
  static var threads: Int {
    min(read(__RLIMIT_NPROC), tasksOfCgroups, addressSpace / addressSpacePerThread)
  }

  /// A stack of 8 MiB, and the 64 MiB that glibc reserves for a thread's heap.
  private static let addressSpacePerThread: Int = 72 << 20

  private static let tasksOfCgroups: Int = taskLimit(
    ofCgroupsIn: "/proc/self/cgroup", under: "/sys/fs/cgroup")

  /// The lowest `pids.max` from the process's own cgroup up. systemd sets it on the service, and Docker on what it
  /// mounts as the root.
  package static func taskLimit(ofCgroupsIn list: String, under mount: String) -> Int {
    func contents(_ path: String) -> Data { (try? OpenFile(path).read(64 << 10, at: 0)) ?? Data() }
    var folders = [mount, mount + "/pids"]
    for line in String(bytes: contents(list)).split(separator: "\n") {
      let fields = line.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
      guard fields.count == 3, fields[1].isEmpty || fields[1] == "pids" else { continue }
      var folder = fields[1].isEmpty ? mount : mount + "/pids"
      for name in fields[2].split(separator: "/") {
        folder += "/" + name
        folders.append(folder)
      }
    }
    return folders.compactMap { contents($0 + "/pids.max").prefix(while: \.isDigit).decimalValue }.min()
      .map { Int(clamping: $0) } ?? .max
  }

  private static func read(_ resource: __rlimit_resource) -> Int {
    var limit = rlimit()
    return getrlimit(Int32(resource.rawValue), &limit) == 0 ? Int(clamping: limit.rlim_cur) : .max
  }
}
