import Endpoint
import TestSupport
import TestTraits
import Testing

/// Each test runs in a process of its own, where it can count on the threads that it sees.
@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct UserCodeTests {
  enum Blocker: Codable, CaseIterable {
    case progress, observer, log, streamLog, verifier
  }

  struct BlockingVerifier: DownloadVerifier, DownloadCheck {
    let block: @Sendable () -> Void

    func makeCheck() -> any DownloadCheck { self }
    func update(with bytes: UnsafeRawBufferPointer) {}
    func finish() { block() }
  }

  @Test(arguments: Blocker.allCases) func blockedUserCodeHoldsUpNoOtherLoad(blocker: Blocker)
    async
  {
    await #expect(processExitsWith: .success) { [blocker = blocker as Blocker] in
      // With the shared pool blocked, nothing else here could end the test.
      alarm(60)
      let server = try ScriptedServer.json(status: blocker == .observer ? 401 : 200)
      let gate = DispatchSemaphore(value: 0)
      let blocked = Shared(0)
      let block: @Sendable () -> Void = {
        blocked.increment()
        gate.wait()
      }
      var log: LogEntryHandler?
      if blocker == .log || blocker == .streamLog { log = { _ in block() } }
      let controller = client(server.url, log: log)
      let observer = observeNotifications(from: controller) {
        _ in block()
      }
      let folder = try Fixtures.newFolder()
      let loads = (0..<70).map { index in
        Task {
          let file = folder / "\(index)"
          switch blocker {
          case .progress:
            try await controller.load(
              FileDownloadEndpoint(destination: file, progress: { if $0.bytes == 0 { block() } }))
          case .verifier:
            try await controller.load(
              FileDownloadEndpoint(destination: file, verify: BlockingVerifier(block: block)))
          case .streamLog: _ = try await controller.stream(raw()).all()
          case .observer: _ = try await failure(as: Rejected.self) { try await controller.load(raw()) }
          case .log: try await controller.load(raw())
          }
        }
      }
      try await eventually("all to block") { blocked.value == 70 }
      let sink = try ScriptedServer.json()
      let other = client(sink.url, .init(timeouts: Timeouts(total: .seconds(10))))
      try await other.load(raw(method: .post, body: Data(count: 70_000)))
      try await other.load(FileDownloadEndpoint(destination: folder / "other"))
      for _ in loads { gate.signal() }
      for load in loads { try await load.value }
      NotificationCenter.default.removeObserver(observer)
      try await eventually("the threads to end") { ThisProcess.status("Threads") < 110 }
    }
  }
}
