@_exported import EndpointCore
import Endpoints
import Foundation

/// A transport for tests: it answers by method and path, from a script or from a recording, and keeps what it was sent.
///
/// ```swift
/// let server = TestTransporter()
/// server.on(.get, "/v1/plans/*", reply: .json(#"{"id": 1}"#))
/// server.on(.post, "/v1/charges", reply: .response(503), .response(201))
///
/// let api = try EndpointClient(baseURL: "https://billing.test/v1", transport: server)
/// let plan: [String: Int] = try await api.get("plans/basic")
/// print(plan, server.requests.map(\.url))
/// ```
///
/// It serves a `Communicator` and an `EndpointController` alike, under any decorators. Downloads are written,
/// streams are streamed and events are posted as with a real one. It follows no redirect, and
/// enforces time limits only on a ``TestClock``.
public final class TestTransporter: HTTPTransport, Transporter, BuiltInTransport {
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

    /// The URL's path, with its escapes undone.
    public var path: String { String(bytes: PercentEncoding.decode((try? RequestURL(url))?.path ?? "")) }

    /// The first value of a query parameter.
    public func query(_ name: String) -> String? {
      PercentEncoding.fields(ofForm: (try? RequestURL(url))?.query ?? "").first { $0.name == name }.map {
        $0.value ?? ""
      }
    }

    /// The body as JSON, by `decoder` or else the default one.
    public func json<Value: Decodable>(_ type: Value.Type = Value.self, decoder: (any JSONBodyDecoder)? = nil)
      throws
      -> Value
    {
      try JSONCoding.decode(
        type, from: body ?? Data(), using: decoder ?? JSONCoding.plainDecoder, named: "the request's body")
    }
  }

  private struct State {
    var replies: ReplyTable = ReplyTable()
    var requests: [RecordedRequest] = []
  }

  /// Tells the decorators above it of its clock.
  public let transportContext: TransportContext
  private let state: Locked<State> = Locked(State())
  private let stages: Stages

  /// Answers with these results, first to last.
  public convenience init(responses: [Result<TransportationResult, CommunicatorError>]) {
    self.init(
      replies: responses.map { ScriptedReply(outcome: $0.map(\.response).mapError(\.transportError)) })
  }

  /// Answers with these replies, first to last. They can also be slow, streamed or cut off.
  ///
  /// With a `clock`, its delays, the decorators above it and the time limits all run on that.
  public init(replies: [ScriptedReply] = [], clock: TestClock? = nil) {
    var context = TransportContext()
    context.time = clock?.timeSource ?? .system
    context.limitClock = clock
    transportContext = context
    stages = Stages(above: Script(state: state, clock: clock), context: context)
    for reply in replies { enqueue(reply) }
  }

  func add(_ replies: [ScriptedReply], for route: Route) {
    state.withLock { $0.replies.add(replies, for: route) }
  }

  /// The requests so far, in order.
  public var requests: [RecordedRequest] { state.withLock { $0.requests } }
  /// How many replies of the script have not been used.
  public var remainingCount: Int { state.withLock { $0.replies.script.count } }

  /// Adds a reply at the end of the script.
  public func enqueue(_ reply: ScriptedReply) { state.withLock { $0.replies.script.append(reply) } }

  /// Answers the requests with this method and path, in whatever order they come. It replaces earlier replies for the same.
  ///
  /// - Parameters:
  ///   - method: The method.
  ///   - path: The URL's whole path, with that of the base. A `*` stands for one segment. The parameters of a query
  ///     must be among the request's. Of several paths that match, the most exact wins.
  ///   - reply: The replies, first to last. The last one is repeated.
  public func on(_ method: RequestMethod, _ path: String, reply: ScriptedReply...) {
    state.withLock { $0.replies.set(reply, for: Route(method, pattern: path)) }
  }

  /// Answers the requests with this method and path by a closure, which may keep state and may wait.
  ///
  /// Requests reach it side by side, so keep its state in an actor or a `Mutex`. The caller gets any error that it throws.
  ///
  /// ```swift
  /// actor Counter {
  ///   var count = 0
  ///   func next() -> Int { count += 1; return count }
  /// }
  ///
  /// let (server, counter) = (TestTransporter(), Counter())
  /// server.on(.post, "/tickets") { request in .json(encoding: await counter.next(), statusCode: 201) }
  /// ```
  public func on(
    _ method: RequestMethod, _ path: String,
    handler: @escaping @Sendable (_ request: RecordedRequest) async throws -> ScriptedReply
  ) {
    var reply = ScriptedReply.response()
    reply.handler = handler
    on(method, path, reply: reply)
  }

  /// Answers by the request's route, or else with the script's next reply. Without either it throws `invalidRequest`,
  /// and names the nearest route.
  public func send(_ request: TransportRequest) async throws -> TransportResponse {
    try await stages.transport.send(request)
  }

  /// This transporter with a decorator around each hop, as `CurlTransport` offers.
  public func decoratingHops(_ decorate: (any HTTPTransport) -> any HTTPTransport) -> some HTTPTransport {
    stages.decoratingHops(decorate)
  }

  @usableFromInline package var hasUserCodeBelow: Bool { stages.transport.hasUserCodeBelow }
}

extension TestTransporter {
  private struct Script: BuiltInTransport {
    let state: Locked<State>
    let clock: TestClock?

    /// A test must not depend on the real clock through the load's limit.
    var hasUserCodeBelow: Bool { false }

    func send(_ request: TransportRequest) async throws -> TransportResponse {
      if Task.isCancelled { throw TransportError.cancelled.sent(false) }
      var body = request.body.map { _ in Data() }
      try await request.body?.read { body?.append($0) }
      let recorded = RecordedRequest(
        method: request.method, url: request.url.absoluteString, headers: request.headers, body: body,
        options: request.options)
      let reply = state.withLock { state in
        state.requests.append(recorded)
        return state.replies.takeReply(to: recorded, url: request.url, number: state.requests.count)
      }
      let timer = ReplyTimer(clock: clock, request: request)
      return try await reply.get().resolved(for: recorded, by: timer).play(to: request, by: timer)
    }
  }
}
