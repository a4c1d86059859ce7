import Endpoint
import ServerSupport
import TestSupport
import Testing

extension CallingStyleTests {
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
