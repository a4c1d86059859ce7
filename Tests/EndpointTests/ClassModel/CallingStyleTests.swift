import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CallingStyleTests {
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

  @Test func aTaskThatIsAlreadyCancelledSendsNothing() async throws {
    let server = try ScriptedServer.json()
    let error = try await Task {
      withUnsafeCurrentTask { $0?.cancel() }
      return try await failure { try await client(server.url).load(raw()) }
    }.value
    #expect(error.kind == .cancelled && !error.requestWasSent && server.connectionCount == 0)
  }
}
