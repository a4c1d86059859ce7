import Foundation

/// A response's body, chunk by chunk, as it arrives.
///
/// A slow reader pauses the connection. A body that is cut short throws. It can be read once.
///
/// Cancelling the reading task ends the transfer. So does releasing the stream, as after a `break`. The rest of the
/// body is then read in the background for up to 100 ms and 1 MiB, which keeps the connection if it ends by then.
///
/// The socket pauses once 256 KiB wait. A compressed body waits compressed.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://feed.internal")
/// for try await line in try await api.stream("log").lines { print(line) }
/// ```
public struct ResponseStream: AsyncSequence, Sendable {
  /// The default limit of a line or an event: 16 MiB.
  public static let defaultItemLimit: Int = 16 << 20

  /// The response's status.
  public let statusCode: Int
  /// The response's headers.
  public let headers: HeaderFields
  /// The timings up to the headers.
  public let metrics: TransferMetrics
  let reader: BodyReader
  let source: StreamSource
  /// Without its body.
  let response: TransportResponse

  /// The URL that answered: where the last redirect led, or else the one asked for. Its `description` is redacted.
  public var url: RequestURL { response.redirectedURL ?? source.request.url }

  /// The fields that came after the body, once it has been read to its end.
  public var trailers: HeaderFields { response.trailers }

  init(_ response: TransportResponse, source: StreamSource) throws(TransportError) {
    statusCode = response.statusCode
    headers = response.headers
    metrics = response.metrics
    reader = try response.openBody()
    var head = response
    head.body = Data()
    head.attachment = nil
    self.response = head
    self.source = source
  }

  /// Ends the transfer now. A reader then gets a `cancelled` error.
  public func cancel() {
    reader.close()
    source.cancellation.cancel()
  }

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(reader: reader, source: source) }

  /// Reads the chunks.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let reader: BodyReader
    let source: StreamSource
    private var hasEnded: Bool = false

    init(reader: BodyReader, source: StreamSource) {
      self.reader = reader
      self.source = source
    }

    /// The next chunk, which is never empty, or nil at the body's proper end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Data? {
      guard !hasEnded else { return nil }
      do {
        return try await reader.next()
      } catch {
        hasEnded = true
        throw await source.report(error)
      }
    }
  }
}

/// Where a stream came from: enough to report its failure and to open it again.
package struct StreamSource: Sendable {
  package let pipeline: Pipeline
  let request: TransportRequest
  let reporting: EventScope
  /// Wraps an error as the front's own.
  let fail: @Sendable (any Error) -> any Error
  /// Brings the request's credentials up to date, before it is sent again.
  let renew: @Sendable (inout TransportRequest) throws -> Void
  /// For lines and events that name none.
  var decoder: any JSONBodyDecoder = JSONCoding.plainDecoder
  let cancellation: StreamCancellation = StreamCancellation()

  var isSafeToRepeat: Bool { request.isSafeToRepeat(in: pipeline.context) }

  func report(_ error: any Error) async -> any Error {
    fail(await pipeline.report(error, of: request, reporting: reporting))
  }
}
