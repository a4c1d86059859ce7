import Endpoint
import ServerSupport
import TestSupport
import Testing

extension UserCodeTests {
  @Test func observersThatLoadSynchronouslyHangNoCallbackLoad() async {
    await #expect(processExitsWith: .success) {
      let refusing = try ScriptedServer.json(status: 401)
      let plain = RealServer.plain.url
      let helper = Controller(
        defaultServerUrl: plain,
        transport: CurlTransport().authorizing(origin: plain) { AccessToken("t", expiresIn: .zero) })
      let controller = client(refusing.url)
      let helped = Shared(0)
      let completed = Shared(0)
      let observer = observeNotifications(from: controller) {
        _ in
        helper.load(raw("whoami"), synchronous: true) { if case .success = $0 { helped.increment() } }
      }
      for _ in 0..<40 { controller.load(raw()) { _ in #expect(completed.increment() <= helped.value) } }
      try await eventually("the completions") { completed.value == 40 }
      NotificationCenter.default.removeObserver(observer)
    }
  }

  @Test func with16ThreadsAllowed200DownloadsFinish() async {
    await #expect(processExitsWith: .success) {
      let path = try Fixtures.publish(SeededRandom.bytes(200_000))
      let controller = client(RealServer.plain.url)
      try ThisProcess.limitThreads(to: 16)
      let folder = try ThisProcess.ownFolder()
      defer { try? FileManager.default.removeItem(at: folder) }
      try await concurrently(200) {
        try await controller.load(FileDownloadEndpoint(destination: folder / "\($0)", pathPrefix: path))
      }
      #expect(folder.entries.count == 200)
    }
  }

  @Test func workStillRunsWhenNoThreadCanStart() async {
    await #expect(processExitsWith: .success) {
      let path = try Fixtures.publish(Data(count: 1000))
      let controller = client(RealServer.plain.url)
      try await concurrently(50) { _ in try await controller.visit() }
      ThisProcess.warmDispatchThreads()
      try ThisProcess.limitThreads(to: 1)
      let folder = try ThisProcess.ownFolder()
      defer { try? FileManager.default.removeItem(at: folder) }
      #expect(
        try await controller.load(FileDownloadEndpoint(destination: folder / "f", pathPrefix: path)).contents?
          .count == 1000)
    }
  }
}
