import Endpoint
import EndpointChecksums
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DownloadTests {
  let body = SeededRandom.bytes(300_000)
  let folder: URL
  let file: URL
  let files: FileServer
  let controller: Controller

  init() throws {
    folder = try Fixtures.newFolder()
    file = folder / "file"
    files = try FileServer(body)
    controller = client(files.url, Fixtures.trusting)
  }

  func expectOldFileAlone(sourceLocation: SourceLocation = #_sourceLocation) {
    #expect(file.contents?.text == "old" && folder.entries == ["file"], sourceLocation: sourceLocation)
  }

  @Test(arguments: [RealServer.plain, .secure], ["", "gzip/"]) func aFileLandsInNewFolders(
    server: RealServer, prefix: String
  ) async throws {
    let (path, destination) = (try Fixtures.publish(body), folder / "a b/c/100%.bin")
    let endpoint = FileDownloadEndpoint(
      destination: destination, serverUrl: server.url, pathPrefix: prefix + path,
      headers: ["Accept-Encoding": "gzip"])
    let response = try await controller.response(endpoint)
    #expect(
      response.payload == destination && destination.contents == body
        && (folder / "a b/c").entries == ["100%.bin"])
    #expect(response.metrics.bytesReceived == 300_000)
    #expect(response.headers["Content-Length"] == (prefix.isEmpty ? "300000" : nil))
  }

  @Test(
    arguments: [[:], ["Content-Type": "binary/octet-stream"], ["Content-Type": "text/html"]] as [HeaderFields]
  )
  func anyTypeIsAcceptedUnlessRestricted(headers: HeaderFields) async throws {
    files.state.update { $0.headers = headers }
    #expect(try await controller.load(FileDownloadEndpoint(destination: file)).contents == body)
    guard headers["Content-Type"] != nil else { return }
    try "old".bytes.write(to: file)
    let error = try await failure(as: Rejected.self) {
      try await controller.load(FileDownloadEndpoint(destination: file, mimeTypes: ["image/*"]))
    }
    #expect(error.problem == .mediaType && error.body == body)
    expectOldFileAlone()
  }

  @Test func anEmptyFileIsAFile() async throws {
    files.state.update { $0.body = Data() }
    #expect(try await controller.load(FileDownloadEndpoint(destination: file)).contents == Data())
  }

  @Test func aFailureLeavesTheOldFile() async throws {
    try "old".bytes.write(to: file)
    let (missing, partial) = (
      try ScriptedServer.json(#"{"error":"gone"}"#, status: 404), try ScriptedServer.json(status: 206)
    )
    for destination in [file, folder / "new/file"] {
      let error = try await failure(as: Rejected.self) {
        try await controller.load(FileDownloadEndpoint(destination: destination, serverUrl: missing.url))
      }
      #expect(error.serverError?.error == "gone")
    }
    try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: file, serverUrl: partial.url))
    files.state.update { $0.cutAfter = 1000 }
    try await expectFailure(
      .interrupted, FileDownloadEndpoint(destination: file, download: .init(resumes: false)), by: controller)
    let endless = try LimitTests.endless()
    for url in [files.url, endless.url] {
      try await expectFailure(
        .tooLarge,
        FileDownloadEndpoint(destination: file, serverUrl: url, options: .init(maxBodyBytes: 299_999)))
    }
    expectOldFileAlone()
  }

  @Test func aBadDestinationFailsBeforeSending() async throws {
    try "old".bytes.write(to: file)
    for destination in [
      URL(fileURLWithPath: folder.path, isDirectory: false), file / "below",
      folder / String(repeating: "n", count: 256), URL(fileURLWithPath: "/dev/null"),
    ] {
      try await expectFailure(.file, FileDownloadEndpoint(destination: destination), by: controller)
    }
    for destination in [files.url, folder] {
      try await expectFailure(.invalidRequest, FileDownloadEndpoint(destination: destination), by: controller)
    }
    #expect(files.starts.isEmpty)
  }

  @Test(arguments: [
    String(repeating: "n", count: 255), String(repeating: "漢", count: 85), "-\n\"?#%41 ", ".part",
  ])
  func anyLegalNameWorksAndResumes(name: String) async throws {
    files.state.update { $0.cutAfter = 1000 }
    try await expectFailure(.interrupted, FileDownloadEndpoint(destination: folder / name), by: controller)
    #expect(try await controller.load(FileDownloadEndpoint(destination: folder / name)).contents == body)
    #expect(folder.entries == [name] && files.starts == [nil, 1000])
  }

  @Test func theFileIsPrivateUntilItIsInPlace() async throws {
    files.state.update { ($0.cutAfter, $0.stalls) = (1000, true) }
    let task = Task { try await controller.load(FileDownloadEndpoint(destination: file)) }
    try await eventually { folder.entries.count == 2 }
    #expect(folder.entries.map { (folder / $0).permissions } == [0o600, 0o600])
    task.cancel()
    #expect(try await failure { try await task.value }.kind == .cancelled)
    let mask = umask(0o027)
    defer { umask(mask) }
    #expect(try await controller.load(FileDownloadEndpoint(destination: file)).permissions == 0o640)
    chmod(file.path, 0o754)
    #expect(try await controller.load(FileDownloadEndpoint(destination: file)).permissions == 0o754)
  }

  @Test func aLinkAtThePartialFilesNameIsNotWrittenThrough() async throws {
    let bystander = try Fixtures.newFolder() / "bystander"
    try "mine".bytes.write(to: bystander)
    symlink(bystander.path, DownloadPaths(destination: file.path).partial)
    #expect(
      try await controller.load(FileDownloadEndpoint(destination: file)).contents == body
        && bystander.contents?.text == "mine")
  }

  @Test func aFileSizeLimitIsAnErrorAndNoSignal() async {
    await #expect(processExitsWith: .success) {
      let tests = try DownloadTests()
      try "old".bytes.write(to: tests.file)
      let path = try Fixtures.publish(tests.body)
      ThisProcess.setLimit(RLIMIT_FSIZE, to: 100)
      let endpoint = FileDownloadEndpoint(
        destination: tests.file, serverUrl: RealServer.secure.url, pathPrefix: path)
      #expect(
        try await expectFailure(.file, endpoint, by: tests.controller).description.contains("too large"))
      var kind: TransportError.Kind?
      tests.controller.load(endpoint, synchronous: true) {
        if case .failure(let error) = $0 { kind = (error as? TransportError)?.kind }
      }
      #expect(kind == .file)
      tests.expectOldFileAlone()
    }
  }

  @Test(arguments: ["sha256", "sha512"]) func aChecksumGuardsTheRename(algorithm: String) async throws {
    let line = try shell("\(algorithm)sum", input: body).text
    let hex = String(line.prefix { $0 != " " })
    func endpoint(_ hex: String) -> FileDownloadEndpoint {
      FileDownloadEndpoint(destination: file, verify: algorithm == "sha256" ? .sha256(hex) : .sha512(hex))
    }
    try "old".bytes.write(to: file)
    #expect(
      try await expectFailure(.checksum, endpoint(String(hex.reversed())), by: controller).description
        .contains(hex))
    try await expectFailure(.invalidRequest, endpoint("abc"), by: controller)
    expectOldFileAlone()
    files.state.update { $0.cutAfter = 1000 }
    try await expectFailure(.interrupted, endpoint(hex), by: controller)
    for spelling in [hex.uppercased(), line, "\(algorithm):\(hex)"] {
      #expect(try await controller.load(endpoint(spelling)).contents == body)
    }
    #expect(files.starts == [nil, nil, 1000, nil, nil])
  }

  @Test func twoWritersInOneProcessNeverMix() async throws {
    let servers = try (1...4).map { try FileServer(Data(repeating: $0, count: 500_000)) }
    for server in servers { server.state.update { $0.pace = 0.002 } }
    try await concurrently(4) {
      try await controller.load(FileDownloadEndpoint(destination: file, serverUrl: servers[$0].url))
    }
    #expect(servers.contains { $0.state.value.body == file.contents } && folder.entries == ["file"])
  }

  @Test func twoProcessesNeverMix() async throws {
    let gate = DispatchSemaphore(value: 0)
    let slow = try ScriptedServer { _, peer in
      peer.writeHead(200, ["ETag": "\"slow\""], length: 8)
      peer.write("slow")
      gate.wait()
      peer.write("file")
    }
    let task = Task {
      try await controller.load(FileDownloadEndpoint(destination: file, serverUrl: slow.url))
    }
    try await eventually { folder.entries.count == 2 }
    await #expect(processExitsWith: .success) { [file = file as URL, url = files.url as URL] in
      try await client(url).load(FileDownloadEndpoint(destination: file))
    }
    #expect(file.contents == body)
    gate.signal()
    #expect(try await task.value.contents?.text == "slowfile" && folder.entries == ["file"])
  }

  @Test func progressIsThrottledAndTheRateCapped() async throws {
    let reports = Shared<[TransferProgress]>()
    let start = ContinuousClock.now
    try await controller.load(
      FileDownloadEndpoint(
        destination: file, download: .init(maxBytesPerSecond: 600_000), progress: reports.append))
    let (elapsed, bytes) = (.now - start, reports.value.map(\.bytes))
    #expect(
      elapsed >= .milliseconds(490) && bytes.first == 0 && bytes.last == 300_000 && bytes == bytes.sorted())
    #expect((3...(2 + Int(elapsed / .milliseconds(100)))).contains(bytes.count) && file.contents == body)
    #expect(reports.value.allSatisfy { $0.total == 300_000 })
    // A stall before the first report may have earned a tenth of a second of credit.
    let seconds = 300_000 / (reports.value.last?.bytesPerSecond ?? 1)
    #expect(seconds >= 0.399 && .seconds(seconds) <= elapsed)
  }

  @Test func onlyIfChangedLeavesAnUnchangedFileAlone() async throws {
    let (path, other) = (try Fixtures.publish(body), try Fixtures.publish(Data(count: body.count)))
    func fetch(_ path: String, verify: (any DownloadVerifier)? = nil) async throws -> Int {
      let endpoint = FileDownloadEndpoint(
        destination: file, serverUrl: RealServer.plain.url, pathPrefix: path,
        download: .init(onlyIfChanged: true), verify: verify)
      return try await controller.response(endpoint).statusCode
    }
    #expect(try await fetch(path) == 200)
    let stamp = FileStamp(path: file.path)
    #expect(try await fetch(path) == 304 && FileStamp(path: file.path) == stamp && folder.entries == ["file"])
    #expect(
      try await failure { try await fetch(path, verify: .sha256(String(repeating: "0", count: 64))) }.kind
        == .checksum)
    // nginx gives both files one ETag, as they have one size and time.
    #expect(try await [fetch(other), fetch(path)] as [Int] == [200, 200])
    try "new".bytes.write(to: Fixtures.served(path))
    #expect(try await fetch(path) == 200 && file.contents?.text == "new")
    try shell("cd \(folder.path); cp --preserve=timestamps,xattr file copy; mv copy file")
    #expect(try await fetch(path) == 304)
  }

  @Test func decodingCanBeTurnedOff() async throws {
    let packed = try shell("gzip", input: body)
    files.state.update { ($0.body, $0.headers["Content-Encoding"]) = (packed, "gzip") }
    #expect(try await controller.load(FileDownloadEndpoint(destination: file)).contents == body)
    #expect(
      try await controller.load(FileDownloadEndpoint(destination: file, options: .init(decompresses: false)))
        .contents == packed)
  }

  final class Inspecting: FileDownloadEndpoint {
    var onData: (Data, _ callSuper: (Data) throws -> URL) throws -> URL = { try $1($0) }
    var parsedFiles: [Int?] = []

    override func parse(data: Data, page: Int = 1) throws -> URL {
      try onData(data) { try super.parse(data: $0, page: page) }
    }

    override func parse(file: URL) throws -> URL {
      parsedFiles.append(file.contents?.count)
      return file.appendingPathExtension("seen")
    }
  }

  @Test func aSubclassSeesTheDataAndTheFile() async throws {
    let endpoint = Inspecting(destination: file)
    try "old".bytes.write(to: file)
    endpoint.onData = { data, _ in throw TestFailure("saw \(data.count)") }
    #expect(
      try await failure(as: TestFailure.self) { try await controller.load(endpoint) }.description
        == "saw 300000")
    expectOldFileAlone()
    endpoint.onData = { try $1($0.prefix(5)) }
    #expect(
      try await controller.load(endpoint).lastPathComponent == "file.seen" && file.contents == body.prefix(5))
    endpoint.onData = { [file] _, _ in file }
    #expect(try await controller.load(endpoint).contents == body)
    endpoint.onData = { try $1($0) }
    try await controller.load(endpoint)
    #expect(endpoint.parsedFiles == [5, 300_000] && folder.entries == ["file"])
  }

  @Test func parseAloneWritesTheFile() throws {
    #expect(
      try FileDownloadEndpoint(destination: folder / "a/b").parse(data: body).contents == body
        && (folder / "a").entries == ["b"])
  }
}
