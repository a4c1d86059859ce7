import EndpointCore
import Foundation

/// An open WebSocket (RFC 6455): a sequence of the messages that arrive, and a way to send.
///
/// The sequence ends when either side closes in order, and throws if the connection ends otherwise. One task may
/// read while any number send. Releasing the connection closes it with 1001.
///
/// Each direction buffers 256 KiB, or one larger message. When the reader is that far behind, the socket is not
/// read. The server's pings then go unanswered, and our ping clock stops. Until then pings are answered with no
/// reader.
///
/// After a breach of the protocol we close with 1002 or 1007, after too large a message with 1009, and at a
/// shutdown with 1001.
///
/// ```swift
/// let socket = try await EndpointClient(baseURL: "wss://feed.internal").webSocket("prices")
/// try await socket.send(.text("subscribe"))
/// for try await message in socket { print(message) }
/// ```
public final class WebSocketConnection: AsyncSequence, Sendable {
  /// One whole message, however many frames it had.
  public enum Message: Equatable, Sendable {
    /// Text, which is UTF-8 on the wire.
    case text(String)
    /// Any bytes.
    case binary(Data)
  }

  /// The subprotocol that the server chose from those offered, if it chose one.
  public let subprotocol: String?
  /// The headers of the 101.
  public let headers: HeaderFields
  /// The timings up to the 101.
  public let metrics: TransferMetrics
  let coders: Coders
  let failures: ChannelFailures
  private let session: WebSocketSession
  private let compression: CompressionTerms?
  private let decoder: Locked<MessageDecoder>
  private let turn: ReadingTurn = ReadingTurn()

  init(
    _ channel: UpgradedChannel, after response: TransportResponse, terms: WebSocketHandshake.Terms,
    settings: Settings,
    source: StreamSource?
  ) throws(TransportError) {
    subprotocol = terms.subprotocol
    headers = response.headers
    metrics = response.metrics
    coders = source?.pipeline.coders ?? Coders()
    failures = ChannelFailures(source)
    compression = terms.compression
    decoder = Locked(MessageDecoder(maxMessageBytes: settings.maxMessageBytes, compression: compression))
    session = WebSocketSession(
      on: channel, settings: settings, compresses: compression != nil, hiding: response.hiddenValues)
    try channel.attach(session)
  }

  deinit {
    session.inbox.abandon(nil)
    session.close(CloseStatus(code: 1001))
  }

  /// What the server's close frame said. Nil until one has come.
  public var closeStatus: CloseStatus? { session.serverStatus }

  /// Queues a message, and waits while 256 KiB are queued. Messages leave whole, in the order they were queued.
  ///
  /// If this throws, also because the task was cancelled, no part of the message is sent.
  public nonisolated(nonsending) func send(_ message: Message) async throws {
    switch message {
    case .text(let text):
      try await send(
        WireMessage(isText: true, payload: text.withBytes { Data(copying: UnsafeRawBufferPointer($0)) }))
    case .binary(let data): try await send(WireMessage(isText: false, payload: data))
    }
  }

  nonisolated(nonsending) func send(_ message: WireMessage) async throws {
    do {
      try await session.outbox.add(compression.map { MessageDeflater.compress(message, by: $0) } ?? message)
    } catch {
      throw await failures.report(error)
    }
  }

  /// The next message, or nil after an orderly close. Cancelling the task loses no message, and leaves the connection open.
  public nonisolated(nonsending) func receive() async throws -> Message? {
    do {
      try turn.begin()
      defer { turn.end() }
      guard let message = try await session.inbox.next() else { return nil }
      return try decode(message)
    } catch {
      throw await failures.report(error)
    }
  }

  private func decode(_ message: WireMessage) throws(TransportError) -> Message {
    switch decoder.withLock({ decoder in Result { () throws(WebSocketFault) in try decoder.decode(message) } }
    ) {
    case .success(let decoded): return decoded
    case .failure(let fault):
      session.fail(fault)
      throw fault.error
    }
  }

  /// Sends what is queued, closes with 1000, and waits until the connection is gone.
  ///
  /// In a cancelled task it does not wait, and closing goes on by itself.
  ///
  /// If the reader is 256 KiB behind and holds that up for a second, later messages are dropped. The reader then
  /// throws `interrupted` after the earlier ones.
  public func close() async {
    session.close(CloseStatus(code: 1000))
    try? await session.closing.wait()
  }

  /// The same with a code and a reason of up to 123 bytes. It throws unless the server confirms the close.
  public func close(code: Int, reason: String = "") async throws {
    do {
      let status = CloseStatus(code: code, reason: reason)
      try status.validate()
      session.close(status)
      try await session.closing.wait()
    } catch {
      throw await failures.report(error)
    }
  }

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(connection: self) }

  /// Reads the messages.
  public struct AsyncIterator: AsyncIteratorProtocol {
    /// Nil after the end or an error.
    var connection: WebSocketConnection?

    /// The next message, or nil at the end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Message? {
      guard let open = connection.take(), let message = try await open.receive() else { return nil }
      connection = open
      return message
    }
  }
}
