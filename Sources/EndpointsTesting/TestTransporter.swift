@_exported import EndpointCore
import Endpoints

/// A transport for tests: it answers from a script, in order, and records what it was sent.
///
/// It serves a `Communicator` and an `EndpointController` alike, under any decorators. Downloads are written,
/// streams are streamed and events are posted as with a real one. It follows no redirect and runs no timer.
public final class TestTransporter: HTTPTransport, Transporter, DeadlineKeeping {
  /// A request as the transporter got it.
  public struct RecordedRequest: Sendable {
    /// The method.
    public let method: RequestMethod
    /// The whole URL, not redacted.
    public let url: String
    /// The headers.
    public let headers: HeaderFields
    /// The whole body, also of an upload.
    public let body: Data?
    /// The endpoint's options.
    public let options: TransferOptions
  }

  private struct State {
    var replies: FIFO<ScriptedReply> = FIFO()
    var requests: [RecordedRequest] = []
  }

  private let state: Locked<State> = Locked(State())
  private let attempt: Attempt

  /// Answers with these results, first to last.
  public convenience init(responses: [Result<TransportationResult, CommunicatorError>]) {
    self.init(
      replies: responses.map { ScriptedReply(outcome: $0.map(\.response).mapError(\.transportError)) })
  }

  /// Answers with these replies, first to last. They can also be slow, streamed or cut off.
  public init(replies: [ScriptedReply] = []) {
    attempt = Attempt(above: Script(state: state), context: TransportContext())
    for reply in replies { enqueue(reply) }
  }

  /// The requests so far, in order.
  public var requests: [RecordedRequest] { state.withLock { $0.requests } }
  /// How many replies have not been used.
  public var remainingCount: Int { state.withLock { $0.replies.count } }

  /// Adds a reply at the end of the script.
  public func enqueue(_ reply: ScriptedReply) { state.withLock { $0.replies.append(reply) } }

  /// Answers with the next reply. If there is none, it throws `invalidRequest` and says so.
  public func send(_ request: TransportRequest) async throws -> TransportResponse {
    try await attempt.send(request)
  }

  /// This transporter with a decorator around each hop, as `CurlTransport` offers.
  public func decoratingHops(_ decorate: (any HTTPTransport) -> any HTTPTransport) -> some HTTPTransport {
    attempt.decoratingHops(decorate)
  }

  package var keepsDeadline: Bool { attempt.keepsDeadline }
}

extension TestTransporter {
  private struct Script: HTTPTransport, DeadlineKeeping {
    let state: Locked<State>

    /// It enforces no limit, and a test must not depend on the real clock through the load's.
    var keepsDeadline: Bool { true }

    func send(_ request: TransportRequest) async throws -> TransportResponse {
      if Task.isCancelled { throw TransportError.cancelled.sent(false) }
      var body = request.body.map { _ in Data() }
      try await request.body?.read { body?.append($0) }
      let recorded = RecordedRequest(
        method: request.method, url: request.url.absoluteString, headers: request.headers, body: body,
        options: request.options)
      let (reply, number) = state.withLock { state in
        state.requests.append(recorded)
        return (state.replies.popFirst(), state.requests.count)
      }
      guard let reply else {
        throw TransportError.invalidRequest("TestTransporter has no response left for request \(number)")
      }
      return try await reply.play(to: request)
    }
  }
}
