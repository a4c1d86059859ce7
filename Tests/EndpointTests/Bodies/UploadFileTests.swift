import Endpoint
import TestSupport
import TestTraits
import Testing

/// A file that changes, or misstates its size, is never sent as something that it never was.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct UploadFileTests {
  static let size = 24 << 20

  /// Runs `command` on the file when the server has read a little of it. Returns the load's result, and what the server got whole.
  func upload(changedBy command: String) async throws -> (error: TransportError?, received: Data?) {
    let file = try Fixtures.newFolder() / "f"
    try Data(count: Self.size).write(to: file)
    let received = Shared<Data?>(nil)
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      guard let start = peer.read(1000), (try? shell("F=\(file.path); \(command)")) != nil,
        let rest = peer.read(Self.size - 1000)
      else { return peer.close() }
      received.value = start + rest
      peer.respond()
    }
    do {
      try await client(server.url).load(raw(method: .put, upload: .file(file)))
      return (nil, received.value)
    } catch let error as TransportError {
      return (error, received.value)
    }
  }

  @Test(arguments: [24, 25]) func aFileThatIsRewrittenInPlaceFails(megabytes: Int) async throws {
    let result = try await upload(changedBy: "yes | head -c \(megabytes)M | dd of=$F conv=notrunc bs=1M")
    #expect(result.error?.kind == .file)
    #expect(result.received == nil)
  }

  @Test(arguments: ["echo more >>$F", "touch $F", "rm $F", "echo new >$F.new; mv $F.new $F"])
  func otherChangesLeaveTheUploadAlone(command: String) async throws {
    let result = try await upload(changedBy: command)
    #expect(result.error == nil)
    #expect(result.received == Data(count: Self.size))
  }

  @Test(arguments: ["/proc/self/status", "/proc/version", "/sys/devices/system/cpu/online"])
  func aKernelsFileIsSentWithItsBytes(path: String) async throws {
    let server = try ScriptedServer.json()
    try await client(server.url).load(raw(method: .put, upload: .file(URL(fileURLWithPath: path))))
    #expect(server.requests[0].body.prefix(2) == (try OpenFile(path).read(2, at: 0)))
    #expect(server.requests[0].body.last == 10)
  }

  @Test func aWaitingUploadHoldsNoFileAndNoticesAnotherSize() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { gate.wait() }
      peer.respond()
    }
    let transport = CurlTransport(maxConnectionsPerHost: 1)
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let file = try Fixtures.newFolder() / "upload-in-waiting"
    try Data(count: 100).write(to: file)
    let first = Task { try await controller.load(raw()) }
    try await eventually { server.requests.count == 1 }
    let waiting = Task { try await controller.load(raw(method: .put, upload: .file(file))) }
    try await eventually { transport.statistics.queued == 1 }
    #expect(try !shell("ls -l /proc/\(getpid())/fd || true").text.contains("upload-in-waiting"))
    try Data(count: 200).write(to: file, options: .atomic)
    gate.signal()
    _ = try await first.value
    #expect(try await failure { try await waiting.value }.description.contains("was replaced"))
  }

  @Test func bytesKeepGoingOutWhileAYoungFileIsReadAgain() async throws {
    let file = try Fixtures.newFolder() / "f"
    let body = SeededRandom.bytes(Self.size + 1)
    try body.write(to: file)
    var chunks: [Data] = []
    try await RequestBody.file(file).read { chunk in
      if chunks.isEmpty { try shell("touch \(file.path)") }
      chunks.append(chunk)
    }
    #expect(Data(chunks.joined()) == body)
    #expect(chunks.suffix(6).map(\.count) == [1, 1, 1, 1, 1, (256 << 10) - 6])
  }
}
