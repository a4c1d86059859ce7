import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ResumeTests {
  let body = SeededRandom.bytes(300_000)
  let other = SeededRandom.bytes(300_000, seed: 2)
  let folder: URL
  let files: FileServer
  let paths: DownloadPaths

  init() throws {
    folder = try Fixtures.newFolder()
    files = try FileServer(body)
    paths = DownloadPaths(destination: (folder / "file").path)
  }

  func endpoint(_ path: String = "f", signature: String = "hush") -> FileDownloadEndpoint {
    FileDownloadEndpoint(
      destination: folder / "file", serverUrl: files.url, pathPrefix: path, queryParams: ["sig": signature])
  }

  func interrupt(after count: Int = 200_000) async throws {
    files.state.update { $0.cutAfter = count }
    try await expectFailure(.interrupted, endpoint())
  }

  func finish(
    _ endpoint: FileDownloadEndpoint? = nil, as expected: Data, starts: [Int?],
    sourceLocation: SourceLocation = #_sourceLocation
  ) async throws {
    let response = try await client().response(endpoint ?? self.endpoint())
    #expect(
      response.payload.contents == expected && response.statusCode == 200, sourceLocation: sourceLocation)
    #expect(files.starts == starts && folder.entries == ["file"], sourceLocation: sourceLocation)
  }

  @Test func aDroppedConnectionContinuesFromDisk() async throws {
    try await interrupt(after: 100_000)
    try await interrupt(after: 50_000)
    let record = try #require(URL(fileURLWithPath: paths.record).contents?.text)
    #expect(!record.contains("hush") && !record.contains("127.0.0.1"))
    try await finish(as: body, starts: [nil, 100_000, 150_000])
    #expect(
      files.server.requests[2].headers["If-Range"] == "\"v1\""
        && files.server.requests[2].headers["Accept-Encoding"] == "identity")
  }

  @Test func aFreshSignatureFetchesAnOverlap() async throws {
    try await interrupt()
    try await finish(endpoint(signature: "fresh"), as: body, starts: [nil, 200_000 - 65536])
  }

  @Test func anEqualETagOnAnotherObjectIsCaughtByTheOverlap() async throws {
    try await interrupt()
    files.state.update { $0.body = other }
    try await finish(endpoint(signature: "fresh"), as: other, starts: [nil, 200_000 - 65536, nil])
  }

  @Test func aRedirectedDownloadAlwaysComparesAnOverlap() async throws {
    let front = try ScriptedServer.json(status: 302, headers: ["Location": "\(files.url)/object"])
    let endpoint = FileDownloadEndpoint(destination: folder / "file", serverUrl: front.url)
    files.state.update { $0.cutAfter = 1000 }
    try await expectFailure(.interrupted, endpoint)
    try await finish(endpoint, as: body, starts: [nil, 500])
  }

  @Test func anotherPathStartsAgain() async throws {
    try await interrupt()
    try await finish(endpoint("g"), as: body, starts: [nil, nil])
  }

  @Test(arguments: [false, true]) func aChangedFileStartsAgain(ignoresIfRange: Bool) async throws {
    try await interrupt()
    files.state.update {
      ($0.body, $0.headers["ETag"], $0.ignoresIfRange) = (other.prefix(250_000), "\"v2\"", ignoresIfRange)
    }
    try await finish(as: other.prefix(250_000), starts: [nil, 200_000] + (ignoresIfRange ? [nil] : []))
  }

  @Test(
    arguments: [
      (416, [:]), (206, [:]), (206, ["Content-Range": "bytes 0-99999/300000"]),
      (206, ["Content-Range": "bytes 200000-299999/400000"]),
      (206, ["Content-Range": "bytes 200000-200009/300000"]),
      (206, ["Content-Range": "bytes 200000-299999/300000", "Content-Encoding": "gzip"]),
      (200, ["Content-Encoding": "gzip"]), (200, ["Content-Range": "bytes 200000-299999/300000"]),
    ] as [(Int, [String: String])])
  func aWrongAnswerToARangeStartsAgain(status: Int, headers: [String: String]) async throws {
    try await interrupt()
    files.state.update {
      $0.rangeScript = { _, peer in
        peer.respond(
          status, HeaderFields(headers.merging(["ETag": "\"v1\""]) { $1 }), body: Data(count: 100_000))
      }
    }
    try await finish(as: body, starts: [nil, 200_000, nil])
  }

  @Test func aServerErrorKeepsWhatIsOnDisk() async throws {
    try await interrupt()
    files.state.update { $0.rangeScript = { _, peer in peer.respond(503) } }
    #expect(try await failure(as: Rejected.self) { try await client().load(endpoint()) }.statusCode == 503)
    try await finish(as: body, starts: [nil, 200_000, 200_000])
  }

  @Test(arguments: [
    "sed -i s/200000/200001/ $R", ": >$R", "truncate -s 30 $R", "rm $R", "truncate -s 100 $P", "rm $P",
  ])
  func damageStartsAgain(command: String) async throws {
    try await interrupt()
    try shell("R=\(paths.record) P=\(paths.partial); \(command)")
    try await finish(as: body, starts: [nil, nil])
  }

  @Test func bytesPastTheRecordAreNotTrusted() async throws {
    try await interrupt()
    try shell("head -c 200000 /dev/zero >>\(paths.partial)")
    try await finish(as: body, starts: [nil, 200_000])
  }

  static let monday = "Mon, 01 Jan 2024 00:00:00 GMT"

  @Test(
    arguments: [
      (["ETag": "W/\"v1\""], false), ([:], false), (["Last-Modified": monday, "Date": monday], false),
      (["Last-Modified": monday, "Date": "Tue, 02 Jan 2024 00:00:00 GMT"], true),
    ] as [(HeaderFields, Bool)])
  func onlyAStrongValidatorResumes(headers: HeaderFields, resumes: Bool) async throws {
    files.state.update { $0.headers = headers }
    try await interrupt()
    #expect(folder.entries.count == (resumes ? 2 : 0))
    try await finish(as: body, starts: [nil, resumes ? 200_000 : nil])
  }

  @Test func resumingCanBeTurnedOff() async throws {
    try await interrupt()
    try await finish(
      FileDownloadEndpoint(
        destination: folder / "file", serverUrl: endpoint().url(), download: .init(resumes: false)), as: body,
      starts: [nil, nil])
  }

  @Test func progressIsRecordedDuringAStall() async throws {
    files.state.update { ($0.cutAfter, $0.stalls) = (12345, true) }
    let task = Task { try await client().load(endpoint()) }
    try await eventually {
      URL(fileURLWithPath: paths.record).contents.flatMap(ResumeRecord.init)?.bytes == 12345
    }
    task.cancel()
  }

  /// Never change these files: every release must open them.
  @Test(arguments: [("a", 12), ("b", 6)]) func theVersion1FixtureOpens(signature: String, start: Int)
    async throws
  {
    try shell("cp -r \(Fixtures.repository.path)/Tests/Fixtures/resume-v1/. \(folder.path)")
    files.state.update { $0.body = "first half, second half\n".bytes }
    let endpoint = FileDownloadEndpoint(
      destination: folder / "file",
      serverUrl: URL(string: "http://files.test/v1/report.txt?sig=\(signature)"),
      options: .init(connection: .init(connectTo: "127.0.0.1:\(files.server.port)")))
    try await finish(endpoint, as: "first half, second half\n".bytes, starts: [start])
  }

  @Test func fiftyKillsNeverLeaveAMixedFile() async throws {
    var random = SeededRandom(seed: 50)
    var versions = [SeededRandom.bytes(1 << 20)]
    files.state.update { ($0.body, $0.pace) = (versions[0], 0.025) }
    for round in 0..<50 {
      if random.int(0..<6) == 0 {
        versions.append(SeededRandom.bytes((1 << 20) + random.int(0..<2), seed: UInt64(versions.count + 1)))
        files.state.update {
          ($0.body, $0.headers["ETag"]) = (versions[versions.count - 1], "\"v\(versions.count)\"")
        }
      }
      let before = (folder / "file").contents
      let url = try #require(endpoint(signature: "s\(random.int(0..<2))").url())
      await #expect(processExitsWith: .signal(SIGKILL)) {
        [url = url as URL, file = folder / "file" as URL, delay = random.int(0..<700) as Int] in
        Thread.detachNewThread {
          usleep(UInt32(delay) * 1000)
          kill(getpid(), SIGKILL)
        }
        while true { try await client(url).load(FileDownloadEndpoint(destination: file)) }
      }
      let after = (folder / "file").contents
      #expect(after == before || after == versions.last, "round \(round)")
    }
    #expect(files.starts.count { $0 != nil } >= 10 && versions.count > 3)
    #expect(try await client().load(endpoint()).contents == versions.last && folder.entries == ["file"])
  }
}
