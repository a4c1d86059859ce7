import Endpoint
import TestSupport
import TestTraits
import Testing

/// The cache does not go back to a version that this client has replaced, or has seen replaced.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct NewerVersionTests {
  static let size = 200_000
  let version = Shared(1)
  /// Whether the next body ends half way.
  let cutsNext = Shared(false)
  /// While it is set, a GET of the first version does not finish.
  let holdsFirst = Shared(false)
  let folder: URL
  let server: ScriptedServer

  init() throws {
    folder = try Fixtures.newFolder()
    server = try ScriptedServer { [version, cutsNext, holdsFirst] request, peer in
      let current = request.head.hasPrefix("GET") ? version.value : version.increment()
      var headers: HeaderFields = ["ETag": "\"\(current)\"", "Cache-Control": "max-age=60"]
      let start = request.headers["Range"].flatMap { Int($0.filter(\.isNumber)) }
      headers["Content-Range"] = start.map { "bytes \($0)-\(Self.size - 1)/\(Self.size)" }
      let body = Data(repeating: UInt8(current), count: Self.size - (start ?? 0))
      peer.writeHead(start == nil ? 200 : 206, headers, length: body.count)
      peer.write(body.prefix(body.count / 2))
      if cutsNext.update({ exchange(&$0, with: false) }) { return peer.close() }
      while current == 1 && holdsFirst.value && peer.isOpen { peer.pause(0.005) }
      peer.write(body.dropFirst(body.count / 2))
    }
  }

  /// Each has a cache of its own over one folder, as processes do.
  func process() -> Controller {
    let options = TransferOptions().with { $0.cache.lastGoodAnswer = Timeouts.never }
    return Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport(options: options, cache: .directory(folder, maxBytes: 1 << 24)))
  }

  @Test func aWriteWhoseAnswerIsCutEndsTheEntry() async throws {
    let api = process()
    try await api.load(raw())
    cutsNext.value = true
    try await expectFailure(.interrupted, raw(method: .post), by: api)
    #expect(try await api.load(raw()).first == 2)
  }

  @Test func anotherProcessesOlderAnswerIsNotStoredAfterAWrite() async throws {
    holdsFirst.value = true
    let slow = Task { try await process().load(raw()) }
    try await eventually { server.requests.count == 1 }
    let api = process()
    try await api.load(raw(method: .put))
    holdsFirst.value = false
    #expect(try await slow.value.first == 1)
    #expect(try await api.load(raw()).first == 2)
  }

  @Test func aResumedDownloadIsNotOverwrittenInAnOutage() async throws {
    let (api, file) = (process(), folder / "file")
    try await api.download("", to: file)
    (version.value, cutsNext.value) = (2, true)
    _ = try await failure { try await api.download("", to: file, headers: ["Cache-Control": "no-store"]) }
    try await api.download("", to: file)
    #expect(server.requests.last?.headers["Range"] != nil)
    server.stop()
    _ = try? await api.download("", to: file)
    #expect(file.contents == Data(repeating: 2, count: Self.size))
  }

  @Test(arguments: [["Range": "bytes=5-"], ["Cache-Control": "no-store"]], [1, 2])
  func anAnswerThatPassesTheCacheEndsAnotherVersion(headers: [String: String], current: Int) async throws {
    let api = process()
    try await api.load(raw())
    version.value = current
    try await api.load(raw(headers: headers))
    #expect(try await api.response(raw()).metrics.cache == (current == 1 ? .fresh : .miss))
  }

  @Test func aSlowOlderAnswerDoesNotReplaceANewerOne() async throws {
    let api = process()
    holdsFirst.value = true
    let slow = try await api.stream("")
    version.value = 2
    try await api.load(raw(headers: ["Cache-Control": "no-cache"]))
    holdsFirst.value = false
    _ = try await slow.all()
    #expect(try await api.load(raw()).first == 2)
  }
}
