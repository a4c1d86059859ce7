import Foundation

extension ResponseStream {
  /// The body's server-sent events. A body that ends after a `data` line, with no blank line, throws.
  ///
  /// They are read by the WHATWG rules, under which bad UTF-8 becomes U+FFFD. Any media type but `text/html` is
  /// read. A body with no event and other text, such as a JSON error, throws too.
  public var serverSentEvents: ServerSentEventSequence { serverSentEvents(reconnecting: nil) }

  /// The body's server-sent events, each of at most `maxBytes`, reconnecting if asked to.
  public func serverSentEvents(
    reconnecting: ServerSentEventSequence.Reconnection?, maxBytes: Int = defaultItemLimit
  ) -> ServerSentEventSequence {
    ServerSentEventSequence(stream: self, reconnection: reconnecting, limit: maxBytes)
  }
}

/// A stream's server-sent events.
public struct ServerSentEventSequence: AsyncSequence, Sendable {
  /// How to send the request again, with `Last-Event-ID`, when the stream ends or the connection fails.
  ///
  /// A POST or PATCH is sent again only if `retrying` would. A 204 ends the sequence. 408, 429, 502, 503 and 504 count as failures, and other refusals throw.
  /// A wait that a refusal names is kept, up to an hour, and makes a 403 a failure too.
  public struct Reconnection: Hashable, Sendable {
    /// The wait before reconnecting, until the server's `retry` field sets another.
    public var delay: Duration
    /// How many connections in a row may fail, or end with no byte, before the sequence throws.
    public var maxFailures: Int

    /// The wait doubles with each failure in a row, up to 30 s.
    public init(delay: Duration = .seconds(3), maxFailures: Int = 10) {
      self.delay = delay
      self.maxFailures = maxFailures
    }

    /// Waits 3 s, and gives up after 10 failures in a row.
    public static let standard: Reconnection = Reconnection()
  }

  let stream: ResponseStream
  let reconnection: Reconnection?
  let limit: Int

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(self) }

  /// Reads the events.
  public struct AsyncIterator: AsyncIteratorProtocol {
    private static let keptStartBytes: Int = 16 << 10
    private let source: StreamSource
    private let reconnection: Reconnection?
    private let limit: Int
    private var stream: ResponseStream?
    private var parser: EventParser
    private var chunk: [UInt8] = []
    /// The first bytes of this connection's body, until it has given an event.
    private var start: Data? = Data()
    private var serverDelay: Duration?
    private var failures: Int = 0
    /// Whether the last call gave an event.
    private var isFlowing: Bool = false

    fileprivate init(_ sequence: ServerSentEventSequence) {
      source = sequence.stream.source
      reconnection = sequence.reconnection
      limit = sequence.limit
      stream = sequence.stream
      parser = EventParser(
        limit: limit, lastID: source.request.headers["Last-Event-ID"], decoder: source.decoder)
    }

    /// The next event, or nil at the end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> ServerSentEvent?
    {
      // Most events of a flood are already at hand. An error is met again below.
      if isFlowing, !Task.isCancelled, let event = try? parser.next() { return event }
      isFlowing = false
      let event = try await awaitEvent()
      isFlowing = event != nil
      return event
    }

    @inline(never) private nonisolated(nonsending) mutating func awaitEvent() async throws -> ServerSentEvent?
    {
      do {
        while let stream, stream.statusCode != 204 {
          do {
            if let event = try await nextEvent(of: stream) { return event }
            guard reconnection != nil && source.isSafeToRepeat else { break }
            try await reconnect(
              after: TransportError(kind: .interrupted, message: "the event stream keeps ending"))
          } catch let error as TransportError where error.isTransient && self.stream != nil {
            try await reconnect(after: error)
          }
        }
        stream = nil
        return nil
      } catch {
        stream.take()?.cancel()
        throw await source.report(error)
      }
    }

    private nonisolated(nonsending) mutating func nextEvent(of stream: ResponseStream) async throws
      -> ServerSentEvent?
    {
      stream.reader.beginParsing()
      do {
        if let event = try await parseEvent(of: stream) { return event }
        await stream.reader.finishParsing()
        return nil
      } catch {
        await stream.reader.finishParsing(with: error)
        throw error
      }
    }

    private nonisolated(nonsending) mutating func parseEvent(of stream: ResponseStream) async throws
      -> ServerSentEvent?
    {
      while true {
        if Task.isCancelled { throw TransportError.cancelled }
        if let event = try parser.next() {
          start = nil
          return event
        }
        guard try await stream.reader.refill(&chunk) else {
          if let start { try checkEventless(start, of: stream) }
          guard !parser.isInsideEvent else {
            throw TransportError(
              kind: .interrupted, message: "the stream ended inside an event, before its blank line")
          }
          return nil
        }
        if let type = stream.headers["Content-Type"], MediaType.matches(type, pattern: "text/html") {
          throw TransportError(
            kind: .invalidResponse, message: "the response is text/html, not an event stream")
        }
        failures = 0
        if let count = start?.count { start?.append(contentsOf: chunk.prefix(Self.keptStartBytes - count)) }
        parser.feed(chunk)
      }
    }

    /// The standard ignores lines that it does not know, so an error with status 200 would pass for a quiet stream.
    private func checkEventless(_ body: Data, of stream: ResponseStream) throws(TransportError) {
      let all = String(bytes: body).trimmingPasteMarks.utf8.split { $0 == "\n" || $0 == "\r" }
      // The last line of a full buffer may have lost its end.
      let lines = all.dropLast(body.count == Self.keptStartBytes && all.count > 1 ? 1 : 0)
      guard lines.contains(where: { !EventParser.isKnownLine($0) }) else { return }
      var response = stream.response
      response.body = body
      let reason = response.quotedReason(to: source.request).map { " (\($0))" } ?? ""
      throw TransportError(
        kind: .invalidResponse,
        message: "the response ended with no event, and is not an event stream\(reason)")
    }

    private nonisolated(nonsending) mutating func reconnect(after error: TransportError) async throws {
      stream = nil
      guard let reconnection else { throw error }
      guard source.isSafeToRepeat else {
        var final = error
        final.message +=
          ". Not reconnected, as the server has acted on the \(source.request.method): set isSafeToRepeat to allow that."
        throw final
      }
      start = Data()
      serverDelay = parser.retry ?? serverDelay
      parser = EventParser(limit: limit, lastID: parser.lastID, decoder: source.decoder)
      var request = source.request
      let isSendable = parser.lastID?.utf8.contains(where: \.isControl) == false
      request.headers["Last-Event-ID"] = isSendable ? parser.lastID : nil
      // A stored response would only bring its events again.
      if source.pipeline.context.fallback != nil { request.headers["Cache-Control"] = "no-store" }
      let askedWait = AskedWait()
      request.addHook(askedWait)
      var lastError: any Error = error
      while failures < reconnection.maxFailures {
        let base = Swift.min(Swift.max(serverDelay ?? reconnection.delay, .milliseconds(10)), Timeouts.never)
        let delay = Backoff.delay(
          first: base, longest: Swift.max(base, .seconds(30)), earlierFailures: failures)
        try await source.cancellation.sleep(
          for: Swift.max(delay, askedWait.value), in: source.pipeline.context)
        failures += 1
        var request = request
        try source.renew(&request)
        do {
          stream = try await source.pipeline.stream(
            request, reporting: source.reporting.intersection(.responses))
          if let stream { source.cancellation.follow(stream.reader) }
          return
        } catch let error as TransportError where error.isTransient {
          lastError = error
        } catch let error as any StatusFailure {
          // A token's server is heard by no hook.
          if let refusal = error as? any ResponseFailure {
            askedWait.note(status: refusal.statusCode, refusal.headers)
          }
          let status = error.refusedStatus ?? 0
          guard [408, 429, 502, 503, 504].contains(status) || (status == 403 && askedWait.value > .zero)
          else { throw error }
          lastError = error
        }
      }
      throw lastError
    }
  }
}

/// Hears the wait that a refusal names. The error that it becomes is the front's own, and may have no headers.
private final class AskedWait: HopHook {
  private let latest: Locked<Nanoseconds> = Locked(0)

  var value: Duration { .nanoseconds(latest.withLock { $0 }) }

  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
    let response = try? outcome.get()
    note(status: response?.statusCode, response?.headers)
  }

  func note(status: Int?, _ headers: HeaderFields?) {
    let seconds = headers?.requestedWait(isLimited: status == 429, now: .current)
    latest.withLock { $0 = HeaderFields.obeyedWait(ofSeconds: seconds) }
  }
}
