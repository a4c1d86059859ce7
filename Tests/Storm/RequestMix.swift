import Endpoint
import ServerSupport
import TestSupport

/// The kinds of request in a storm. Each has a body of its own, and a set of failures that it may end in.
struct RequestMix: Sendable {
  typealias Controller = EndpointController<EndpointDefaultServerError>

  /// The kinds that are POSTs which nginx answers without reading them.
  private static let earlyAnswers = 400..<450
  /// POSTs to an nginx that sends GOAWAY after every hundred requests, and GETs beside them.
  private static let postsUnderGoAway = 450..<550
  private static let getsUnderGoAway = 550..<600
  private static let longHistories = 600..<700
  private static let falseSuccessKinds = 700..<(700 + FalseSuccesses.Fault.allCases.count)

  let extraCompletions = Shared(0)
  let faulty: ScriptedServer
  let ledger: PostLedger
  let longHistory: LongHistory
  let falseSuccesses = try! FalseSuccesses()
  private let folder: URL
  private let callbacks = DispatchQueue(label: "storm")

  init(count: Int) throws {
    let ledger = PostLedger(count: count)
    self.ledger = ledger
    longHistory = try LongHistory(ledger: ledger)
    folder = try Fixtures.newFolder()
    faulty = try .raw { peer, _ in
      while peer.isOpen, var request = peer.readHead(), let body = peer.readBody(of: request) {
        request.body = body
        ledger.note(request)
        switch request.target {
        case "/reset": peer.reset()
        case "/stall": peer.hang()
        case "/cut":
          peer.writeHead(length: 10)
          peer.close()
        default: peer.respond(body: body)
        }
      }
    }
  }

  /// Returns "ok", the kind of an expected failure, or a text that starts with WRONG.
  func send(_ id: Int, through transport: CurlTransport, worker: Int, using random: inout SeededRandom) async
    -> String
  {
    let (kind, server) = (random.int(0..<1000), random.pick([RealServer.plain, .plain, .secure]).url)
    let cancelDelay = random.int(0..<20) == 0 ? random.int(0..<2000) : nil
    let controller = Controller(defaultServerUrl: server, transport: transport, callbackQueue: callbacks)
    let fault: TransportError.Kind? =
      kind < 10 ? .notResponding : kind < 15 ? .interrupted : Self.falseSuccess(kind)?.expected
    let (own, file) = ("/echo/\(id)", folder / "\(worker)")
    let task = Task { () -> Data? in
      guard let trap = Self.falseSuccess(kind) else {
        return try await load(kind, own: own, by: controller, file: file)
      }
      try await falseSuccesses.send(trap, through: transport, file: file)
      return own.bytes
    }
    if let cancelDelay {
      callbacks.asyncAfter(deadline: .now() + .microseconds(cancelDelay), execute: task.cancel)
    }
    do {
      let body = try await task.value
      guard fault == nil else {
        return "WRONG success of \(Self.falseSuccess(kind).map { "\($0)" } ?? "a fault")"
      }
      return body == own.bytes ? "ok" : "WRONG body"
    } catch let error as TransportError
      where [fault, .shutDown, cancelDelay == nil ? nil : .cancelled].contains(error.kind)
    {
      return error.kind.description
    } catch let error as TransportError where Self.metClosingConnection(kind, error) {
      return "a POST met a connection as it closed"
    } catch {
      return "WRONG: " + "\(error)".filter { !$0.isNumber }
    }
  }

  private static func falseSuccess(_ kind: Int) -> FalseSuccesses.Fault? {
    falseSuccessKinds.contains(kind)
      ? FalseSuccesses.Fault.allCases[kind - falseSuccessKinds.lowerBound] : nil
  }

  /// The one loss that nothing can prevent: a server that reads a POST, and closes without a word.
  private static func metClosingConnection(_ kind: Int, _ error: TransportError) -> Bool {
    guard error.kind == .notResponding, error.timeout == nil, error.description.contains("outcome is unknown")
    else { return false }
    return longHistories.contains(kind) && LongHistory.isPost(kind % 10)
  }

  private func load(_ kind: Int, own: String, by controller: Controller, file: URL) async throws -> Data? {
    func endpoint(
      _ path: String, at url: URL? = nil, body: Data? = nil, _ options: TransferOptions = TransferOptions()
    ) -> Endpoint<Data> {
      Endpoint(
        serverUrl: url, pathPrefix: path, method: body == nil ? .get : .post, mimeTypes: [], body: body,
        options: options)
    }
    switch kind {
    case 0..<7: return try await controller.load(endpoint("reset", at: faulty.url, body: own.bytes))
    case 7..<10:
      return try await controller.load(
        endpoint("stall", at: faulty.url, .init(timeouts: Timeouts(firstByte: .milliseconds(10)))))
    case 10..<15: return try await controller.load(endpoint("cut", at: faulty.url))
    case 15..<18:
      return try await controller.load(FileDownloadEndpoint(destination: file, pathPrefix: own)).contents
    case 18..<30:
      return try await controller.load(
        Endpoint<Data>(serverUrl: faulty.url, method: .put, upload: .stream(chunks([own.bytes]))))
    case 30..<60: return try await controller.load(endpoint("", at: faulty.url, body: own.bytes))
    case 60..<110: return try await controller.stream(endpoint(own)).reduce(Data(), +)
    case 110..<210:
      let url = controller.defaultServerUrl.flatMap { URL(string: "\($0)/redirect?to=\(own)") }
      return try await controller.load(endpoint("", at: url))
    case 210..<310: return try await loadByCallback(endpoint(own), by: controller)
    case 310..<400:
      return try await controller.load(endpoint(own, .init(connection: .init(httpVersion: .http1Only))))
    case Self.earlyAnswers: return try await controller.load(endpoint(own, body: own.bytes))
    case Self.postsUnderGoAway:
      let target = ledger.nginxPrefix + own.dropFirst()
      let answer = try await controller.load(
        endpoint(target, at: RealServer.goAwayAfter100.url, body: own.bytes))
      ledger.noteAnswerByNginx()
      return answer == target.bytes ? own.bytes : answer
    case Self.getsUnderGoAway:
      return try await controller.load(endpoint(own, at: RealServer.goAwayAfter100.url))
    case Self.longHistories: return try await longHistory.send(own, kind: kind % 10)
    default: return try await controller.load(endpoint(own))
    }
  }

  private func loadByCallback(_ endpoint: Endpoint<Data>, by controller: Controller) async throws -> Data {
    let (results, finish) = AsyncStream.makeStream(of: Result<Data, any Error>.self)
    let calls = Shared(0)
    let handle = controller.load(endpoint) { result in
      if calls.increment() > 1 { extraCompletions.increment() }
      finish.yield(result)
    }
    // A task of its own, which goes on waiting for the completion when this one is cancelled.
    let waiting = Task { await results.first { _ in true } }
    return try await withTaskCancellationHandler(operation: { await waiting.value }, onCancel: handle.cancel)!
      .get()
  }
}
