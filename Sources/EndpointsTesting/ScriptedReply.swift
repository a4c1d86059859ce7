import EndpointCore
import Foundation

/// One answer in a ``TestTransporter``'s script.
public struct ScriptedReply: Sendable {
  let outcome: Result<TransportResponse, TransportError>
  var delay: Duration = .zero
  var chunks: [Data]?
  var interval: Duration = .zero
  var ending: TransportError?
  /// A recorded stream that was left early goes quiet after its bytes, until it is left again.
  var staysOpen: Bool = false
  var source: (@Sendable () -> TransportBody)?
  /// Set where it only stands for the reply that this gives.
  var handler: (@Sendable (TestTransporter.RecordedRequest) async throws -> ScriptedReply)?
  var switchProtocols: (@Sendable (TransportRequest) throws -> TransportResponse)?

  /// A response with any status.
  public static func response(
    _ statusCode: Int = 200, headers: HeaderFields = HeaderFields(), body: Data = Data()
  ) -> ScriptedReply {
    ScriptedReply(outcome: .success(TransportResponse(statusCode: statusCode, headers: headers, body: body)))
  }

  /// A response whose body is this JSON text.
  public static func json(_ text: String, statusCode: Int = 200, headers: HeaderFields = HeaderFields())
    -> ScriptedReply
  {
    var headers = headers
    headers["Content-Type"] = headers["Content-Type"] ?? MediaType.json
    return response(statusCode, headers: headers, body: Data(text.utf8))
  }

  /// A response whose body is this value as JSON. A value that cannot be encoded fails the request.
  public static func json(
    encoding value: some Encodable, statusCode: Int = 200, headers: HeaderFields = HeaderFields()
  )
    -> ScriptedReply
  {
    do {
      let text = String(bytes: try JSONCoding.encode(value, using: JSONCoding.plainEncoder))
      return json(text, statusCode: statusCode, headers: headers)
    } catch {
      return ScriptedReply(outcome: .failure(error))
    }
  }

  /// A failure of this kind, with the event that it would really cause.
  public static func failure(
    _ kind: TransportError.Kind, timeout: Timeouts.Phase? = nil, requestWasSent: Bool = true
  ) -> ScriptedReply {
    let error = TransportError(
      kind: kind, message: "scripted failure: \(kind)", timeout: timeout, requestWasSent: requestWasSent)
    return ScriptedReply(outcome: .failure(error))
  }

  /// A 200 whose body comes in chunks, `interval` apart, and then ends or fails.
  public static func stream(
    _ chunks: [Data], headers: HeaderFields = HeaderFields(), interval: Duration = .zero,
    thenFailing kind: TransportError.Kind? = nil
  ) -> ScriptedReply {
    ScriptedReply(
      outcome: .success(TransportResponse(statusCode: 200, headers: headers)), chunks: chunks,
      interval: interval,
      ending: kind.map { TransportError(kind: $0, message: "scripted failure: \($0)") })
  }

  /// A 200 whose body is what a sequence gives, such as an `AsyncStream` that the test feeds.
  public static func stream<Chunks: AsyncSequence & Sendable>(
    from chunks: Chunks, headers: HeaderFields = HeaderFields()
  )
    -> ScriptedReply where Chunks.Element == Data, Chunks.AsyncIterator: SendableMetatype
  {
    var reply = stream([], headers: headers)
    reply.source = { TransportBody(chunks) }
    return reply
  }

  /// This reply, after a wait that can be cancelled.
  public func delayed(by delay: Duration) -> ScriptedReply {
    var reply = self
    reply.delay = delay
    return reply
  }

  /// The reply to play, once its handler has given it and its delay is over.
  func resolved(for request: TestTransporter.RecordedRequest, by timer: ReplyTimer) async throws
    -> ScriptedReply
  {
    try await timer.run(.firstByte) {
      let reply = try await handler?(request) ?? self
      try await timer.sleep(for: reply.delay)
      return reply
    }
  }

  func play(to request: TransportRequest, by timer: ReplyTimer) async throws -> TransportResponse {
    if let switchProtocols { return try switchProtocols(request) }
    var response = try outcome.get()
    response.metrics.bytesReceived = Int64(response.body.count)
    guard let chunks else { return response }
    response.metrics.bytesReceived = Int64(chunks.reduce(0) { $0 + $1.count })
    let pipe = TransportBody.pipe { write in
      for (index, chunk) in chunks.enumerated() {
        if index > 0 && interval > .zero {
          try await timer.run(.idle) { try await timer.sleep(for: interval) }
        }
        try await write(chunk)
      }
      if let reader = try source?().open() {
        while let chunk = try await timer.run(.idle, { try await reader.next() }) { try await write(chunk) }
      }
      if let ending { throw ending }
      if staysOpen && request.destination == .stream { try await Alarm.sleep(for: Timeouts.never) }
    }
    let stream = TransportBody(reader: BodyReader(pipe))
    if request.destination == .memory {
      for try await chunk in stream { response.body.append(chunk) }
    } else {
      response.stream = stream
    }
    return response
  }
}
