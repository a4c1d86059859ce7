import Endpoint
import TestSupport

/// The servers: replicas of one service, and another origin. They write down all that they see.
final class Service: @unchecked Sendable {
  /// One request, as a server met it.
  struct Visit {
    let time: Double
    let process: Int
    /// Nil for a token's request.
    let load: Int?
    /// Nil for the other origin.
    let replica: Int?
    let request: TransportRequest
    var trouble: History.Trouble?
    var status: Int?
    /// The version that it made.
    var written: Int?
    /// When the client got the head.
    var answerTime: Double?
    /// Whether the client let go of the body before it ended.
    var wasLeft: Bool = false

    /// Otherwise the connection failed first.
    var hasArrived: Bool { trouble != .refusing && trouble != .badCertificate }
  }

  struct Reply {
    enum Ending {
      case whole, cut, endless, silence, reset
    }

    var status: Int
    var headers = HeaderFields()
    var body = Data()
    var ending = Ending.whole
    var delay = 0.004
  }

  static let replicas = (0..<History.replicaCount).map { URL(string: "https://replica-\($0).test")! }
  static let secretMark = "s3cr3t"

  var visits: [Visit] = []
  private let history: History
  private let scheduler: Scheduler
  private var versions: [Int: Int] = [:]
  private var tokenExpiries: [String: Double] = [:]
  private var tokenCount = 0
  private var eventCount = 0

  init(_ history: History, scheduler: Scheduler) { (self.history, self.scheduler) = (history, scheduler) }

  func revokeTokens() { tokenExpiries = [:] }

  @discardableResult
  func publishVersion(of document: Int) -> Int {
    versions[document, default: 1] += 1
    return versions[document, default: 1]
  }

  /// Returns the index of the visit, and no reply if the connection fails.
  func receive(_ request: TransportRequest, from process: Int) -> (visit: Int, reply: Reply?) {
    let replica = Self.replicas.firstIndex { $0.host() == request.url.origin.host }
    var visit = Visit(
      time: scheduler.seconds, process: process, load: request.headers["X-Request-ID"].flatMap { Int($0) },
      replica: replica, request: request,
      trouble: replica.flatMap { history.trouble(of: $0, at: scheduler.seconds) })
    let reply = visit.hasArrived ? spoil(answer(&visit), for: &visit) : nil
    visit.status = reply?.status
    visits.append(visit)
    return (visits.count - 1, reply)
  }

  private func answer(_ visit: inout Visit) -> Reply {
    if visit.trouble == .unavailable { return Reply(status: 503) }
    if case .limiting(let seconds) = visit.trouble {
      return Reply(status: 429, headers: ["Retry-After": "\(seconds)"])
    }
    let request = visit.request
    let path = request.url.path.split(separator: "/")
    if path == ["token"] { return issueToken() }
    if visit.replica != nil, let refusal = checkCredentials(of: request) { return refusal }
    let number = Int(path[1])!
    let lifetime = (name: "Cache-Control", value: "max-age=\(history.maxAge)")
    var reply: Reply
    switch path[0] {
    case "link": reply = Reply(status: 302, headers: ["Location": "\(request.url.origin)/document/\(number)"])
    case "elsewhere":
      reply = Reply(status: 302, headers: ["Location": "https://other.test/document/\(number)"])
    case "endless": reply = Reply(status: 200, body: "tick".bytes, ending: .endless)
    case "events":
      eventCount += 1
      return Reply(
        status: 200, headers: ["Content-Type": "text/event-stream"], body: "data: \(eventCount)\n\n".bytes)
    default:
      guard request.method == .get else {
        visit.written = publishVersion(of: number)
        return Reply(status: 200, body: "written".bytes)
      }
      let tenant = request.headers["X-Tenant"].flatMap { Int($0) } ?? 0
      reply = serve(
        Document(number: number, tenant: tenant, version: versions[number, default: 1]), to: request)
    }
    reply.headers.add(lifetime.name, lifetime.value)
    return reply
  }

  private func issueToken() -> Reply {
    tokenCount += 1
    let (token, life) = ("\(Self.secretMark)-token-\(tokenCount)", history.tokenLife ?? 1)
    // A request takes a moment to arrive.
    tokenExpiries["Bearer " + token] = scheduler.seconds + life + 0.06
    return Reply(
      status: 200, headers: ["Content-Type": "application/json"],
      body: #"{"access_token":"\#(token)","token_type":"bearer","expires_in":\#(Int(life))}"#.bytes)
  }

  private func checkCredentials(of request: TransportRequest) -> Reply? {
    let given = request.headers["Authorization"] ?? ""
    if history.layers.contains(.signing) && !given.hasPrefix("AWS4") { return Reply(status: 403) }
    guard history.tokenLife != nil, tokenExpiries[given] ?? 0 < scheduler.seconds else { return nil }
    return Reply(
      status: 401, headers: ["Content-Type": "application/json"],
      body: #"{"error":"\#(given) is no good"}"#.bytes)
  }

  /// The second document comes compressed where it may.
  private func serve(_ document: Document, to request: TransportRequest) -> Reply {
    let etag = "\"\(document.version)\""
    var reply = Reply(
      status: 200, headers: ["ETag": etag, "Content-Type": "application/json", "Accept-Ranges": "bytes"],
      body: document.bytes)
    if document.number == 1 { reply.headers.add("Vary", "Accept-Encoding") }
    if request.headers["If-None-Match"] == etag {
      (reply.status, reply.body) = (304, Data())
    } else if let ends = request.headers["Range"]?.split(whereSeparator: { !$0.isNumber }).map({ Int($0)! }),
      request.headers["If-Range"] == etag || (ends.count > 1 && document.number == 1)
    {
      // For the second document, it ignores the If-Range of a range with an end.
      let range = ends[0]...(ends.count > 1 ? ends[1] : reply.body.count - 1)
      reply.headers.add("Content-Range", "bytes \(range.lowerBound)-\(range.upperBound)/\(reply.body.count)")
      (reply.status, reply.body) = (206, Data(reply.body[range]))
    } else if document.number == 1 && request.headers["Accept-Encoding"] == nil {
      reply.headers.add("Content-Encoding", "deflate")
      reply.body = document.deflated
    }
    return reply
  }

  /// A trouble that does not touch this reply is struck from the visit.
  private func spoil(_ good: Reply, for visit: inout Visit) -> Reply {
    var reply = good
    let isDocument = reply.headers["ETag"] != nil && !reply.body.isEmpty
    let action = visit.load.map { history.loads[$0].action }
    switch (visit.trouble, action) {
    case (.unavailable, _), (.limiting, _): break
    case (.slow, _): reply.delay = 0.8
    case (.stalling, _): reply.ending = .silence
    case (.resetting, _): reply.ending = .reset
    case (.cutting, _) where !reply.body.isEmpty && reply.status < 300: reply.ending = .cut
    case (.cuttingCompressed, _) where reply.headers["Content-Encoding"] != nil: reply.body.removeLast(100)
    case (.corrupting, .download) where isDocument:
      reply.body[max(0, reply.body.count - 9)] = UInt8(ascii: "x")
    case (.maintenance, .get) where reply.headers["ETag"] != nil:
      reply = Reply(status: 200, headers: ["Content-Type": "text/html"], body: "<p>Back soon".bytes)
    default: visit.trouble = nil
    }
    if good.ending != .endless { reply.headers.add("Content-Length", "\(reply.body.count)") }
    return reply
  }
}
