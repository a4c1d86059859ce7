/// Checks a download before it replaces the destination. `EndpointChecksums` has `.sha256` and `.sha512`.
public protocol DownloadVerifier: Sendable {
  /// Starts checking one copy of the file. Throwing fails the load as `invalidRequest`.
  func makeCheck() throws -> any DownloadCheck
}

/// One pass over a file's bytes, from the first to the last.
public protocol DownloadCheck {
  /// Takes the next bytes. The buffer is valid only during the call.
  mutating func update(with bytes: UnsafeRawBufferPointer)
  /// Throws if the file is wrong, which fails the load as `checksum`.
  mutating func finish() throws
}
