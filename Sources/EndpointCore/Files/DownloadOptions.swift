/// How a download treats what is already on disk, and how fast it may go.
///
/// To cap its size, set ``TransferOptions/maxBodyBytes``.
public struct DownloadOptions: Hashable, Sendable {
  /// Whether to continue from what an earlier attempt or process left, and to leave the same after a failure.
  ///
  /// It needs a GET, a strong `ETag` or else a `Last-Modified` at least a second old, and no content coding.
  /// Progress is synced and recorded every 400 ms, also during a stall. With `verify`, the bytes on disk are hashed
  /// first.
  ///
  /// The rest is asked for with `Range` and `If-Range`. A 200, a 416, another validator, a wrong range, a content
  /// coding or a damaged record starts again from zero. Where access differs, or a redirect is involved, up to 64
  /// KiB before the gap are fetched again and must match.
  public var resumes: Bool
  /// Whether to ask the server for the file only if it differs from the destination.
  ///
  /// It sends `If-None-Match` or `If-Modified-Since`. On a 304 the file is left alone, and the response has that
  /// status. With `verify`, the old file is hashed first. A file is fetched again if it was edited, if the query
  /// differs, or if it came from another object. With only a `Last-Modified`, the credentials and the replica must
  /// be the same too.
  public var onlyIfChanged: Bool
  /// The highest average rate.
  public var maxBytesPerSecond: Int?
  /// Whether to take a body whose end nothing proves, although a cut one would then replace the destination.
  ///
  /// That is a body with no length, no chunks and no compression: over cleartext HTTP/1, or over HTTP/2 before
  /// libcurl 8.3. Without this or `verify`, such a download fails as `invalidResponse`.
  public var acceptsUnframedBody: Bool
  /// How many connections may fetch ranges of the file at once, from 1 to 64.
  ///
  /// It takes a GET of at least 2 MiB, with a validator as for resuming, from a server that says `Accept-Ranges:
  /// bytes`. Any other gets one plain transfer. Each range is checked to be of the first answer's version. What a slow
  /// connection still owes is split again, and a connection that fails leaves its range to the others. Further
  /// connections are used only while the descriptor budget has room.
  ///
  /// With `verify`, the file is hashed when it is complete. The cache does not store it.
  public var connections: Int
  /// No range is made smaller at first. The simulation's files are tiny.
  package var smallestRange: Int64 = 256 << 10

  /// By default a download resumes, always fetches, and has one connection and no bandwidth cap.
  public init(
    resumes: Bool = true, onlyIfChanged: Bool = false, maxBytesPerSecond: Int? = nil,
    acceptsUnframedBody: Bool = false, connections: Int = 1
  ) {
    self.connections = connections
    self.acceptsUnframedBody = acceptsUnframedBody
    self.resumes = resumes
    self.onlyIfChanged = onlyIfChanged
    self.maxBytesPerSecond = maxBytesPerSecond
  }
}
