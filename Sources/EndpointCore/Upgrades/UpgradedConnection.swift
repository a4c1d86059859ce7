import Foundation

/// The two-way byte stream that follows a `101 Switching Protocols`.
///
/// It is a sequence of the chunks that arrive, and ends when the server has ended its direction. A slow reader or a
/// slow server pauses the other side. Releasing it closes it.
///
/// Under TLS its end needs the server's closing alert, unless you have sent yours. There are no pings, so TCP
/// keep-alive finds a dead host. At a shutdown it has the grace period, as a request has.
///
/// ```swift
/// let docker = try EndpointClient(baseURL: "http://localhost", transport: CurlTransport.shared)
/// let shell = try await docker.upgrade("containers/app/attach?stream=1&stdin=1&stdout=1", to: "tcp", method: .post)
/// try await shell.send(Data("uptime\n".utf8))
/// shell.finishSending()
/// for try await chunk in shell { print(chunk.count) }
/// ```
public final class UpgradedConnection: AsyncSequence, Sendable {
  /// The headers of the 101.
  public let headers: HeaderFields
  /// The timings up to the 101.
  public let metrics: TransferMetrics
  private let session: ByteSession
  private let failures: ChannelFailures
  private let turn: ReadingTurn = ReadingTurn()

  init(
    _ channel: UpgradedChannel, after response: TransportResponse, source: StreamSource?,
    closeTimeout: Duration = ChannelTimes.closeTimeout
  )
    throws(TransportError)
  {
    headers = response.headers
    metrics = response.metrics
    session = ByteSession(wake: channel.wake, closeTimeout: closeTimeout)
    failures = ChannelFailures(source)
    try channel.attach(session)
  }

  deinit { session.close() }

  /// Queues bytes, and waits while 256 KiB are queued. Any number of tasks may send, and no two sends are mixed.
  ///
  /// If this throws, none of the bytes were queued.
  public nonisolated(nonsending) func send(_ data: Data) async throws {
    do { try await session.outbox.add(WireMessage(isText: false, payload: data)) } catch {
      throw await failures.report(error)
    }
  }

  /// The next chunk, which is never empty, or nil at the end. Cancelling the task leaves the connection open.
  public nonisolated(nonsending) func receive() async throws -> Data? {
    do {
      try turn.begin()
      defer { turn.end() }
      return try await session.inbox.next()?.payload
    } catch {
      throw await failures.report(error)
    }
  }

  /// Tells the server, after the bytes that are queued, that no more will come. Receiving goes on.
  ///
  /// Under TLS that is the closing alert. Without TLS, a proxy may end both directions instead.
  public func finishSending() { session.finishSending() }

  /// Sends what is queued, drops what is unread, and closes. It gives up on a server that takes nothing for 5 s.
  public func close() async {
    session.close()
    try? await session.closing.wait()
  }

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(connection: self) }

  /// Reads the chunks.
  public struct AsyncIterator: AsyncIteratorProtocol {
    /// Nil after the end or an error.
    var connection: UpgradedConnection?

    /// The next chunk, or nil at the end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Data? {
      guard let open = connection.take(), let chunk = try await open.receive() else { return nil }
      connection = open
      return chunk
    }
  }
}
