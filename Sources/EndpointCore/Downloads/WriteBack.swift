internal import CLinux
import Glibc

/// Starts the write-back of a range as it grows. That keeps the disk busy beside the network, and the last sync short.
struct WriteBack {
  private static let step: Int64 = 8 << 20

  private let file: OpenFile
  private var start: Int64

  init(of file: OpenFile, from start: Int64) { (self.file, self.start) = (file, start) }

  mutating func advance(to end: Int64) {
    guard end - start >= Self.step else { return }
    sync_file_range(file.descriptor, off_t(start), off_t(end - start), EP_SYNC_FILE_RANGE_WRITE)
    start = end
  }
}
