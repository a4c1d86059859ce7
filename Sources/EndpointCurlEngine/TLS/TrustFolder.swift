import EndpointCore
import Glibc

/// A folder of authorities. Looking at it blocks.
struct TrustFolder {
  let path: String
  let isSystem: Bool
  /// As with curl, a file in the default folder is trusted only under its hash: renaming it withdraws it.
  var needsHashedNames: Bool = false

  /// The paths that could hold an authority, sorted. A folder that is missing or closed to us has none.
  func candidates() throws(TransportError) -> [String] {
    guard !path.utf8.contains(0) else { return [] }
    guard let folder = opendir(path) else {
      let failure = SystemFailure("list \(path.printablePath)")
      if failure.isShortage { throw TransportError(file: failure) }
      return []
    }
    defer { closedir(folder) }
    var names: [String] = []
    while let entry = readdir(folder) {
      // The entry may be shorter than its type, so the name is read in place.
      let start = UnsafeRawPointer(entry) + (MemoryLayout<dirent>.offset(of: \.d_name) ?? 0)
      let name = String(cString: start.assumingMemoryBound(to: CChar.self))
      if !name.hasPrefix(".") && (!needsHashedNames || Self.isHashed(name)) { names.append(name) }
    }
    return names.sorted().map { path + "/" + $0 }
  }

  /// Its regular files, each under one name.
  func files() throws(TransportError) -> [String] {
    var seen: Set<FileStamp> = []
    return try candidates().filter { path in
      var status = stat()
      return stat(path, &status) == 0 && status.st_mode & S_IFMT == S_IFREG
        && seen.insert(FileStamp(status)).inserted
    }
  }

  /// Whether it is a name that `openssl rehash` gives, such as `5ed36f99.0`.
  private static func isHashed(_ name: String) -> Bool {
    let parts = name.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
    return parts.count == 2 && parts[0].count == 8 && parts[0].allSatisfy { $0.hexValue != nil }
      && parts[1].decimalValue != nil
  }
}
