import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct UploadTests {
  let body = SeededRandom.bytes(3_000_000)
  let file: URL
  let controller = client(nil, Fixtures.trusting)

  init() throws {
    file = try Fixtures.newFolder() / "up load.bin"
    try body.write(to: file)
  }

  @Test(arguments: [RealServer.plain, .secure]) func nginxStoresEveryKindOfBody(server: RealServer)
    async throws
  {
    let pieces = [body.prefix(1), Data(), body.dropFirst(1)]
    let uploads: [(RequestBody, Data)] = [
      (.data(body), body), (.file(file), body), (.file(file, range: 5..<700_000), body[5..<700_000]),
      (.file(file, range: 9..<9), Data()),
      (.stream(chunks(pieces)), body), (.stream(chunks(pieces), length: 3_000_000), body),
      (.stream(chunks([])), Data()),
    ]
    for (upload, expected) in uploads {
      let path = "dav/\(UUID())"
      let response = try await controller.response(raw(path, at: server.url, method: .put, upload: upload))
      #expect(Fixtures.served(path).contents == expected && response.metrics.bytesSent == expected.count)
    }
  }

  @Test func aKnownLengthIsAnnouncedAndNoContinueIsAwaited() async throws {
    let (server, reports) = (try ScriptedServer.json(), Shared<[TransferProgress]>())
    try await controller.load(
      raw(
        at: server.url, method: .post,
        upload: .file(file, contentType: "image/png").reportingProgress(reports.append)))
    try await controller.load(raw(at: server.url, method: .post, upload: .stream(chunks([body]))))
    #expect(
      server.requests.map { $0.headers["Content-Length"] ?? $0.headers["Transfer-Encoding"] } == [
        "3000000", "chunked",
      ])
    #expect(
      server.requests.allSatisfy { $0.headers["Expect"] == nil && $0.method == "POST" }
        && server.requests[0].headers["Content-Type"] == "image/png")
    #expect(
      reports.value.first?.bytes == 0 && reports.value.last?.bytes == 3_000_000
        && reports.value.last?.fraction == 1)
  }

  @Test func theLastProgressReportComesBeforeTheLoadReturns() async throws {
    let small = body.prefix(1000)
    let uploads: [RequestBody] = [
      .data(Data([1])), .data(small), .data(body), .file(file), .file(file, range: 0..<1000),
      .stream(chunks([small]), length: 1000), .stream(chunks([small])), .data(small).gzipped(),
      .file(file, range: 0..<1000).gzipped(), .multipart([.field("note", "text")]),
    ]
    for (index, upload) in uploads.enumerated() {
      let reports = Shared<[TransferProgress]>()
      // The server's answer would overtake a slow handler.
      let slow = upload.reportingProgress {
        if $0.bytes > 0 { usleep(100_000) }
        reports.append($0)
      }
      let path = "dav/\(UUID())"
      let response = try await controller.response(
        raw(path, at: RealServer.plain.url, method: .put, upload: slow))
      let last = try #require(reports.value.last)
      #expect(last.bytes > 0 && last.bytes == last.total ?? 1000, "upload \(index)")
      #expect(Fixtures.served(path).contents?.count == Int(response.metrics.bytesSent), "upload \(index)")
    }
  }

  @Test(arguments: [0, 3, 4, 7] as [Int64]) func aWrongLengthFailsAndTheServerGetsNoWholeBody(length: Int64)
    async throws
  {
    let server = try ScriptedServer.json()
    let error = try await expectFailure(
      .invalidRequest,
      raw(at: server.url, method: .put, upload: .stream(chunks(["abc".bytes, "def".bytes]), length: length)))
    try await eventually { server.openCount == 0 }
    #expect(error.description.contains("stated length of \(length)") && server.requests.isEmpty)
  }

  @Test func aSourcesOwnErrorIsKept() async throws {
    let server = try ScriptedServer.json()
    let source = AsyncThrowingStream<Data, any Error> { throw TestFailure("mine") }
    #expect(
      try await expectFailure(.invalidRequest, raw(at: server.url, method: .put, upload: .stream(source)))
        .underlyingError is TestFailure)
  }

  @Test(arguments: [nil, 0] as [Int64?]) func aStalledSourceTimesOutWithoutBlamingTheServer(length: Int64?)
    async throws
  {
    let (server, ended) = (try ScriptedServer.json(), Shared(false))
    let source = AsyncStream<Data> { $0.onTermination = { _ in ended.value = true } }
    let error = try await expectFailure(
      .interrupted,
      raw(
        at: server.url, method: .put, upload: .stream(source, length: length),
        .init(timeouts: Timeouts(idle: .milliseconds(100)))))
    #expect(error.timeout == .idle && error.description.contains("upload's source"))
    try await eventually("the source to be cancelled") { ended.value }
  }

  @Test func aBadFileFailsBeforeSending() async throws {
    let server = try ScriptedServer.json()
    for upload in [
      RequestBody.file(file / "none"), .file(file.deletingLastPathComponent()),
      .file(file, range: 0..<3_000_001), .file(file, range: -1..<1),
    ] {
      #expect(
        try await !expectFailure(.file, raw(at: server.url, method: .put, upload: upload)).requestWasSent)
    }
    #expect(server.connectionCount == 0)
  }

  @Test func aFileThatShrinksFails() async throws {
    truncate(file.path, 100 << 20)
    let server = try ScriptedServer(readsBodies: false) { [file] _, peer in
      truncate(file.path, 0)
      peer.hang()
    }
    #expect(
      try await expectFailure(.file, raw(at: server.url, method: .put, upload: .file(file))).description
        .contains("shrank"))
  }

  @Test(arguments: [307, 503]) func aFileIsReplayedAndAStreamIsNot(status: Int) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number == 2 ? 200 : status, ["Location": "/next"])
    }
    let controller = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().retrying(RetryPolicy(initialDelay: .zero)))
    try await controller.load(raw(method: .put, upload: .file(file)))
    #expect(server.requests.map(\.body) == [body, body])
    let error = try await failure {
      try await controller.load(raw(method: .put, upload: .stream(chunks([body]))))
    }
    #expect(
      error.description.contains("one-shot") && error.description.contains("\(status)")
        && server.requests.count == 3)
  }

  @Test(arguments: [RealServer.plain, .secure]) func nginxsEarly413IsTheResponse(server: RealServer)
    async throws
  {
    truncate(file.path, 200 << 20)
    for _ in 0..<5 {
      let error = try await failure(as: Rejected.self) {
        try await controller.load(raw("limited/x", at: server.url, method: .put, upload: .file(file)))
      }
      #expect(error.statusCode == 413 && error.metrics.bytesSent < 200 << 20)
    }
  }

  @Test func anEarly401IsTheResponse() async throws {
    truncate(file.path, 200 << 20)
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      peer.respond(401, json: #"{"error":"who"}"#)
      peer.freeze()
    }
    let error = try await failure(as: Rejected.self) {
      try await controller.load(raw(at: server.url, method: .post, upload: .file(file)))
    }
    #expect(error.statusCode == 401 && error.serverError?.error == "who")
  }

  @Test func multipartNamesCannotEscapeTheirQuotes() async throws {
    var random = SeededRandom(seed: 7)
    let names =
      ["a\"; filename=\"b", "x\r\nContent-Type: evil", "end\\"] + (0..<100).map { _ in random.awkwardText() }
    let form = RequestBody.multipart(names.map { .part($0, .data("v".bytes), filename: $0) })
    var text = ""
    try await form.read { text += $0.text }
    let boundary = try #require(form.contentType?.split(separator: "=").last)
    let parts = text.components(separatedBy: "--\(boundary)").dropFirst().dropLast()
    let escaped = names.map {
      $0.unicodeScalars.map { ["\"": "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"][$0] ?? String($0) }
        .joined()
    }
    #expect(
      Array(parts)
        == escaped.map {
          "\r\nContent-Disposition: form-data; name=\"\($0)\"; filename=\"\($0)\"\r\n\r\nv\r\n"
        })
    try await expectFailure(
      .invalidRequest,
      raw(
        at: RealServer.plain.url, method: .post,
        upload: .multipart([.file("f", file, contentType: "a\r\nb: c")])))
  }

  @Test(arguments: ["multipart/form-data", "Multipart/Related; type=\"application/json\""])
  func aCallsOwnMultipartTypeGetsTheBoundary(type: String) async throws {
    final class Sub: Endpoint<Void> {}
    let (server, form) = (try ScriptedServer.json(), RequestBody.multipart([.field("a", "b")]))
    let api = client(server.url)
    try await api.post("", body: form, headers: ["content-type": type])
    try await api.load(Sub(method: .post, contentType: type, upload: form))
    _ = try await CurlTransport().send(
      TransportRequest(
        method: .post, url: RequestURL(server.url), headers: ["Content-Type": type], body: form))
    let observed = CurlTransport().observed(by: HeaderSetter(name: "Content-Type", value: Shared(type)))
    try await Controller(defaultServerUrl: server.url, transport: observed).post("", body: form)
    for request in server.requests {
      let boundary = request.body.text.dropFirst(2).prefix { !$0.isNewline }
      #expect(request.headers["Content-Type"] == "\(type); boundary=\(boundary)")
    }
    let error = try await failure {
      try await api.post("", body: form, headers: ["Content-Type": type + "; boundary=x"])
    }
    #expect(error.kind == .invalidRequest)
  }
}
