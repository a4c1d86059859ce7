import Endpoint
import Synchronization

/// Output that suits a terminal and a container's log alike.
enum Console {
  private static let isTerminal: Bool = isatty(STDOUT_FILENO) == 1
  private static let clearLine: String = isTerminal ? "\r\u{1B}[K" : ""

  static func say(_ line: String) { write(clearLine + line + "\n") }

  /// A bar on a terminal, and otherwise a line for each tenth of a download that takes a while.
  static func progress(of label: String) -> ProgressHandler {
    let lastTenth = Mutex<Int?>(nil)
    return { progress in
      let (fraction, rate) = (
        progress.fraction ?? 0, String(format: "%.1f MB/s", progress.bytesPerSecond / 1e6)
      )
      let tenth = Int(fraction * 10)
      let previous = lastTenth.withLock { last in
        defer { last = tenth }
        return last
      }
      if progress.bytesPerSecond == 0 && progress.bytes > 0 {
        say("\(label): resuming at byte \(progress.bytes)")
      }
      if isTerminal {
        let filled = Int(fraction * 30)
        let bar = String(repeating: "#", count: filled) + String(repeating: "-", count: 30 - filled)
        write("\(clearLine)\(label) [\(bar)] \(Int(fraction * 100))% \(rate)")
      } else if let previous, tenth > previous, fraction < 1 {
        say("\(label): \(Int(fraction * 100))% at \(rate)")
      }
    }
  }

  private static func write(_ text: String) {
    try? FileHandle.standardOutput.write(contentsOf: Data(text.utf8))
  }
}
