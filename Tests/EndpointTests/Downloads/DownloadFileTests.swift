import Endpoint
import TestSupport
import TestTraits
import Testing

/// Which file a download writes, commits and leaves.
@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct DownloadFileTests {
  let body = SeededRandom.bytes(300_000)
  let folder: URL
  let file: URL
  let paths: DownloadPaths
  let files: FileServer

  init() throws {
    folder = try Fixtures.newFolder()
    file = folder / "file"
    paths = DownloadPaths(destination: file.path)
    files = try FileServer(body)
  }

  func interrupt() async throws {
    files.state.update { $0.cutAfter = 1000 }
    try await expectFailure(.interrupted, FileDownloadEndpoint(destination: file, serverUrl: files.url))
  }

  @Test func a304NeverEmptiesTheDestination() async throws {
    let server = try ScriptedServer.replying("HTTP/1.1 304 Not Modified\r\n\r\n")
    try "old".bytes.write(to: file)
    let endpoint = FileDownloadEndpoint(
      destination: file, serverUrl: server.url, headers: ["If-None-Match": "\"1\""], statusCodes: 200..<400)
    #expect(try await client().response(endpoint).statusCode == 304)
    let mock = Decorating { _, _ in TransportResponse(statusCode: 304) }
    #expect(try await Controller(transport: mock).response(endpoint).statusCode == 304)
    #expect(file.contents?.text == "old")
    #expect(folder.entries == ["file"])
  }

  @Test func aResumedDownloadHasTheHeadersOfTheWhole() async throws {
    try await interrupt()
    let response = try await client(files.url).response(FileDownloadEndpoint(destination: file))
    #expect(files.starts == [nil, 1000])
    #expect(response.headers["Content-Range"] == nil)
    #expect(response.headers["Content-Length"] == "300000")
  }

  @Test func aLinksTargetLendsNeitherOwnerNorMode() async throws {
    let target = try Fixtures.newFolder() / "target"
    try "old".bytes.write(to: target)
    chmod(target.path, 0o777)
    symlink(target.path, file.path)
    let fresh = try await client(files.url).load(FileDownloadEndpoint(destination: folder / "fresh"))
    #expect(
      try await client(files.url).load(FileDownloadEndpoint(destination: file)).permissions
        == fresh.permissions)
    #expect(target.contents?.text == "old")
  }

  /// Only root can make another user's file, or would write through one.
  @Test(arguments: [false, true]) func anotherUsersFileIsNeverWrittenThrough(isRecord: Bool) async throws {
    let path = isRecord ? paths.record : paths.partial
    let planted = try OpenFile(path, flags: O_RDWR | O_CREAT)
    try #require(fchown(planted.descriptor, 4242, 4242) == 0, "the tests run as root")
    try await interrupt()
    #expect(try await client(files.url).load(FileDownloadEndpoint(destination: file)).contents == body)
    #expect(try planted.status().st_size == 0)
    #expect(try FileManager.default.attributesOfItem(atPath: file.path)[.ownerAccountID] as? UInt32 != 4242)
  }

  @Test(arguments: [false, true]) func aDownloadCommitsItsOwnBytesAfterItsPartialFileWasDeleted(fails: Bool)
    async throws
  {
    let gate = DispatchSemaphore(value: 0)
    let first = try ScriptedServer { _, peer in
      peer.writeHead(200, ["ETag": "\"a\""], length: 8)
      peer.write("AAAA")
      gate.wait()
      if fails { peer.close() } else { peer.write("AAAA") }
    }
    let stalled = Task { try await client(first.url).load(FileDownloadEndpoint(destination: file)) }
    try await eventually { folder.entries.count == 2 }
    for path in [paths.partial, paths.record] { unlink(path) }
    files.state.update { ($0.cutAfter, $0.stalls) = (1000, true) }
    let second = Task { try await client(files.url).load(FileDownloadEndpoint(destination: file)) }
    try await eventually {
      URL(fileURLWithPath: paths.record).contents.flatMap(ResumeRecord.init)?.bytes == 1000
    }
    gate.signal()
    #expect((try? await stalled.value)?.contents?.text == (fails ? nil : "AAAAAAAA"))
    second.cancel()
    _ = await second.result
    #expect(try await client(files.url).load(FileDownloadEndpoint(destination: file)).contents == body)
    #expect(files.starts == [nil, 1000])
    #expect(folder.entries == ["file"])
  }

  func fetchIfChanged(_ url: URL) async throws -> Int {
    try await client(url).response(
      FileDownloadEndpoint(destination: file, download: .init(onlyIfChanged: true))
    ).statusCode
  }

  @Test func anEqualETagBehindAnotherRedirectIsFetched() async throws {
    let target = Shared("")
    let server = try ScriptedServer { request, peer in
      if request.target == "/latest" { return peer.respond(302, ["Location": target.value]) }
      if request.headers["If-None-Match"] != nil {
        peer.respond(304)
      } else {
        peer.respond(200, ["ETag": "\"1\""], body: request.target.bytes)
      }
    }
    let steps = [
      ("/a", 200), ("/a", 304), ("/b", 200), ("/b?v=2", 200), ("/c?X-Amz-Signature=1", 200),
      ("/c?X-Amz-Signature=2", 304),
    ]
    for (location, status) in steps {
      target.value = location
      #expect(try await fetchIfChanged(server.url / "latest") == status, "\(location)")
      if status == 200 { #expect(file.contents?.text == location) }
    }
  }

  @Test func aWaitingDownloadHoldsNoFileAndHasHashedWhatIsOnDisk() async throws {
    struct Counting: DownloadVerifier, DownloadCheck {
      let count: Shared<Int>

      func makeCheck() -> any DownloadCheck { self }
      func update(with bytes: UnsafeRawBufferPointer) { count.update { $0 += bytes.count } }
      func finish() {}
    }
    try await interrupt()
    let hashed = Shared(0)
    let hashedBeforeSending = Shared<[Int]>()
    let transport = CurlTransport().decoratingHops { [folder] hop in
      Decorating(hop) { request, hop in
        hashedBeforeSending.append(hashed.value)
        let open = ThisProcess.descriptors.compactMap {
          try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\($0)")
        }
        #expect(!open.contains { $0.contains(folder.lastPathComponent) })
        return try await hop.send(request)
      }
    }
    try await Controller(transport: transport).load(
      FileDownloadEndpoint(destination: file, serverUrl: files.url, verify: Counting(count: hashed)))
    #expect(hashedBeforeSending.value == [1000])
    #expect(hashed.value == body.count)
  }

  @Test(arguments: ["rm $P", "head -c 1000 /dev/zero >$P.new; mv $P.new $P", "head -c 1001 /dev/zero >$P"])
  func aPartialFileThatChangesWhileTheRequestIsOutIsNotContinued(command: String) async throws {
    try await interrupt()
    let transport = CurlTransport().decoratingHops { [paths] hop in
      Decorating(hop) { request, hop in
        if request.headers["Range"] != nil { try shell("P=\(paths.partial); \(command)") }
        return try await hop.send(request)
      }
    }
    #expect(
      try await Controller(transport: transport).load(
        FileDownloadEndpoint(destination: file, serverUrl: files.url)
      ).contents == body)
    #expect(files.starts == [nil, 1000, nil])
  }

  @Test func aHEADTouchesNeitherThePartialFileNorTheDestination() async throws {
    try await interrupt()
    let sizes = try ScriptedServer { _, peer in peer.writeHead(length: 300_000) }
    let probing = Decorating { request, base in
      var probe = request
      probe.method = .head
      probe.url = try RequestURL(sizes.url)
      #expect(try await base.send(probe).headers["Content-Length"] == "300000")
      return try await base.send(request)
    }
    try await Controller(transport: probing).load(
      FileDownloadEndpoint(destination: file, serverUrl: files.url))
    #expect(files.starts == [nil, 1000])
    try await expectFailure(
      .invalidRequest, FileDownloadEndpoint(destination: file, serverUrl: sizes.url, method: .head))
    #expect(file.contents == body)
  }

  @Test(arguments: [false, true]) func a304DoesNotVouchForAFileThatWasReplacedMeanwhile(isRemoved: Bool)
    async throws
  {
    let server = try ScriptedServer { [file] request, peer in
      guard request.headers["If-None-Match"] != nil else {
        return peer.respond(200, ["ETag": "\"2\""], body: "new".bytes)
      }
      try? FileManager.default.removeItem(at: file)
      if !isRemoved { try? "older".bytes.write(to: file) }
      peer.respond(304, ["ETag": "\"2\""])
    }
    let api = try EndpointClient(baseURL: "\(server.url)")
    for _ in 1...2 {
      #expect(try await api.download("f", to: file, download: .init(onlyIfChanged: true)).statusCode == 200)
      #expect(file.contents?.text == "new")
    }
    #expect(server.requests.count == 3)
  }
}
