/// How a download treats what is already on disk, and how fast it may go.
///
/// To cap its size, set ``TransferOptions/maxBodyBytes``.
public struct DownloadOptions: Hashable, Sendable {
  /// Whether to continue from what an earlier attempt or process left, and to leave the same after a failure.
  public var resumes: Bool
  /// Whether to ask the server for the file only if it differs from the destination.
  public var onlyIfChanged: Bool
  /// The highest average rate.
  public var maxBytesPerSecond: Int?
  /// Whether to take a body whose end nothing proves, although a cut one would then replace the destination.
  ///
  /// That is a body with no length, no chunks and no compression: over cleartext HTTP/1, or over HTTP/2 before
  /// libcurl 8.3. Without this or `verify`, such a download fails as `invalidResponse`.
  public var acceptsUnframedBody: Bool

  /// By default a download resumes, always fetches, and has no bandwidth cap.
  public init(
    resumes: Bool = true, onlyIfChanged: Bool = false, maxBytesPerSecond: Int? = nil,
    acceptsUnframedBody: Bool = false
  ) {
    self.acceptsUnframedBody = acceptsUnframedBody
    self.resumes = resumes
    self.onlyIfChanged = onlyIfChanged
    self.maxBytesPerSecond = maxBytesPerSecond
  }
}
