/// How far a download or an upload has got.
public struct TransferProgress: Sendable, Equatable {
  /// The bytes so far, with any that an earlier attempt left on disk.
  public let bytes: Int64
  /// The whole size, if it is known.
  public let total: Int64?
  /// This attempt's average rate.
  public let bytesPerSecond: Double

  /// The share that is done, from 0 to 1, if the size is known.
  public var fraction: Double? { total.map { $0 > 0 ? min(1, Double(bytes) / Double($0)) : 1 } }
}

/// Receives progress: at the start, at most ten times a second, and at the end. It should return quickly.
public typealias ProgressHandler = @Sendable (TransferProgress) -> Void

/// Counts bytes and throttles the reports.
struct ProgressMeter {
  private let handler: ProgressHandler?
  private let total: Int64?
  private let startBytes: Int64
  private let startTime: Nanoseconds = .now
  private var reported: (bytes: Int64, time: Nanoseconds) = (-1, 0)

  init(from bytes: Int64, total: Int64?, handler: ProgressHandler?) {
    self.handler = handler
    self.total = total
    startBytes = bytes
    report(bytes, isFinal: true)
  }

  mutating func report(_ bytes: Int64, isFinal: Bool = false) {
    guard let handler, bytes != reported.bytes else { return }
    let now = Nanoseconds.now
    guard isFinal || now - reported.time >= .second / 10 else { return }
    reported = (bytes, now)
    let rate = Double(bytes - startBytes) / max((now - startTime).inSeconds, 1e-6)
    handler(TransferProgress(bytes: bytes, total: total, bytesPerSecond: rate))
  }
}
