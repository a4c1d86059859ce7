import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct CallingStyleTests {
  @Test func aCallbackRunsOnTheMainQueueByDefault() async throws {
    let server = try ScriptedServer.json(#"{"id":1}"#)
    let results = Shared<[Plan?]>()
    Controller().load(CodableEndpoint<Plan>(serverUrl: server.url)) { result in
      dispatchPrecondition(condition: .onQueue(.main))
      results.append(try? result.get())
    }
    try await eventually { results.value == [Plan(id: 1)] }
  }

  @Test func evenAnInvalidRequestCallsBackOnTheChosenQueue() async throws {
    let (queue, kinds) = (DispatchQueue(label: "mine"), Shared<[TransportError.Kind?]>())
    Controller(callbackQueue: queue).load(raw()) { result in
      dispatchPrecondition(condition: .onQueue(queue))
      if case .failure(let error) = result { kinds.append((error as? TransportError)?.kind) }
    }
    try await eventually { kinds.value == [.invalidRequest] }
  }

  @MainActor @Test func aSynchronousLoadOnTheMainThreadHasCompletedOnReturn() throws {
    let server = try ScriptedServer.json(#"{"id":1}"#)
    var plan: Plan?
    Controller().load(CodableEndpoint<Plan>(serverUrl: server.url), synchronous: true) {
      plan = try? $0.get()
    }
    #expect(plan == Plan(id: 1))
  }

  @Test func synchronousLoadsFromManyTasksDoNotDeadlock() async throws {
    let (path, folder) = (try Fixtures.publish(Data(count: 100_000)), try Fixtures.newFolder())
    let controller = client(RealServer.secure.url, Fixtures.trusting)
    let results = try await concurrently(100) { index in
      var sizes: [Int?] = []
      controller.load(raw(path), synchronous: true) { sizes.append(try? $0.get().count) }
      controller.load(
        FileDownloadEndpoint(destination: folder / "\(index)", pathPrefix: path), synchronous: true
      ) {
        sizes.append(try? $0.get().contents?.count)
      }
      return sizes
    }
    #expect(results.allSatisfy { $0 == [100_000, 100_000] })
  }

  @Test func aQueueThatIsNeverDrainedGetsAWarning() async throws {
    let (server, queue, log) = (
      try ScriptedServer.json(), DispatchQueue(label: "stuck"), Shared<[LogEntry]>()
    )
    let controller = Controller(callbackQueue: queue, log: log.append)
    queue.suspend()
    defer { queue.resume() }
    controller.load(raw(at: server.url)) { _ in }
    try await eventually { log.value.contains { $0.level == .warning && $0.message.contains("\"stuck\"") } }
  }

  @Test(arguments: [false, true]) func cancellingAHandleEndsTheLoadAtTheServer(overHTTP2: Bool) async throws {
    let (server, kinds) = (try ScriptedServer.silent(), Shared<[TransportError.Kind?]>())
    let controller = client(overHTTP2 ? server.secureURL : server.url, Fixtures.trusting)
    let recorder = EventRecorder(controller)
    let handle = controller.load(raw()) {
      if case .failure(let error) = $0 { kinds.append((error as? TransportError)?.kind) }
    }
    try await eventually { server.requests.count == 1 }
    handle.cancel()
    handle.cancel()
    try await eventually { kinds.value == [.cancelled] && server.openCount == 0 }
    #expect(recorder.kinds.isEmpty)
  }

  @Test func aTaskThatIsAlreadyCancelledSendsNothing() async throws {
    let server = try ScriptedServer.json()
    let error = try await Task {
      withUnsafeCurrentTask { $0?.cancel() }
      return try await failure { try await client(server.url).load(raw()) }
    }.value
    #expect(error.kind == .cancelled && !error.requestWasSent && server.connectionCount == 0)
  }

  @Test func everyLoadCompletesOnceUnderRandomCancellation() async throws {
    let (controller, completed) = (client(RealServer.plain.url), Shared<[Int]>())
    var random = SeededRandom(seed: 2)
    for index in 0..<1000 {
      let handle = controller.load(raw("echo/\(index)")) { result in
        switch result {
        case .success(let body): completed.append(body.text == "/echo/\(index)" ? index : -1)
        case .failure(let error):
          completed.append((error as? TransportError)?.kind == .cancelled ? index : -1)
        }
      }
      if random.int(0..<2) == 0 {
        DispatchQueue.global().asyncAfter(
          deadline: .now() + .microseconds(random.int(0..<3000)), execute: handle.cancel)
      }
    }
    try await eventually { completed.value.count >= 1000 }
    #expect(completed.value.sorted() == Array(0..<1000))
  }
}
