import Endpoint
import ServerSupport
import TestSupport

/// Answers that look like a success and are none, under the default options. Each must fail in its own way.
struct FalseSuccesses: Sendable {
  enum Fault: CaseIterable {
    case destroyedResponse, missingCloseNotify, unframedDownload, pendingDownload, movedPost, earlyAnswer
    case droppedEvent, shortListing, otherTenantsBytes

    var expected: TransportError.Kind? {
      switch self {
      case .destroyedResponse, .missingCloseNotify, .earlyAnswer, .droppedEvent: .interrupted
      case .unframedDownload, .pendingDownload, .shortListing: .invalidResponse
      case .movedPost: .redirect
      case .otherTenantsBytes: nil
      }
    }
  }

  private static let largeBody = Data(count: 32 << 20)
  private let cutting: ScriptedServer
  private let server: ScriptedServer

  init() throws {
    cutting = try .cuttingEitherVersion()
    server = try .raw { peer, _ in
      while peer.isOpen, let request = peer.readHead() { Self.answer(request, peer) }
    }
  }

  var openCount: Int { cutting.openCount + server.openCount }

  private static func answer(_ request: WireRequest, _ peer: Peer) {
    switch request.target {
    case "/unframed":
      peer.write("HTTP/1.1 200 OK\r\n\r\nhal")
      peer.close()
    case "/pending": peer.respond(202, json: #"{"state":"pending"}"#)
    case "/moved": peer.respond(301, ["Location": "/events"])
    case "/early":
      peer.respond()
      peer.pause(0.005)
      peer.reset()
    case "/events": peer.respond(json: "data: 1\n\ndata: 2\n")
    case "/listing": peer.respond(200, ["X-Total-Count": "50"], json: "[1]")
    default:
      // Each tenant's object has the same size and ETag, and zeros around the cut.
      let tenant = request.headers["X-Tenant"] ?? ""
      let start = request.headers["Range"].flatMap { Int($0.filter(\.isNumber)) }
      let rest = object(of: tenant).dropFirst(start ?? 0)
      var headers: HeaderFields = ["ETag": "\"1\""]
      headers["Content-Range"] = start.map { "bytes \($0)-99/100" }
      peer.writeHead(start == nil ? 200 : 206, headers, length: rest.count)
      peer.write(tenant == "a" ? rest.prefix(50) : rest)
      if tenant == "a" { peer.close() }
    }
  }

  private static func object(of tenant: String) -> Data { tenant.bytes + Data(count: 99) }

  /// Returns only if the call passed for a success.
  func send(_ fault: Fault, through transport: CurlTransport, file: URL) async throws {
    let api = RequestMix.Controller(defaultServerUrl: server.url, transport: transport)
    let options = TransferOptions(connection: .init(httpVersion: .automatic))
    func download(_ url: URL, headers: [String: String] = [:]) async throws {
      let before = file.contents
      do {
        try await api.download(RequestPath(url: "\(url)"), to: file, headers: headers, options: options)
      } catch  where file.contents != before {
        throw TestFailure("a download that failed changed its file")
      } catch let error as any ResponseFailure where error.statusCode == 202 {
        throw TransportError(kind: .invalidResponse)
      }
    }
    switch fault {
    case .destroyedResponse: try await download(cutting.url(behind: .scriptedEitherVersion))
    case .missingCloseNotify: try await download(RealServer.unframedTLS.url)
    case .unframedDownload: try await download(server.url / "unframed")
    case .pendingDownload: try await download(server.url / "pending")
    case .movedPost: try await api.post("moved")
    case .earlyAnswer: try await api.put("early", body: .data(Self.largeBody))
    case .droppedEvent: _ = try await api.stream("events").serverSentEvents.all()
    case .shortListing: _ = try await api.pages("listing", of: [Int].self).all()
    case .otherTenantsBytes:
      try? await download(server.url, headers: ["X-Tenant": "a"])
      try await download(server.url, headers: ["X-Tenant": "b"])
      guard file.contents == Self.object(of: "b") else { throw TestFailure("two objects were joined") }
    }
  }
}
