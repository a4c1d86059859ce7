import Endpoint
import EndpointChecksums
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ParallelRangeTests {
  /// One answer, which a test may change before it goes out.
  struct Answer {
    let request: WireRequest
    var body: Data
    var headers: HeaderFields = ["ETag": "\"1\"", "Accept-Ranges": "bytes"]
    var range: Range<Int>?
    var status: Int?
    var reason = ""
    /// After every 32 KiB.
    var pause = 0.005
    var cutAfter = Int.max
    var stalls = false
  }

  static let body = SeededRandom.bytes(4 << 20)
  static let other = SeededRandom.bytes(4 << 20, seed: 2)
  let file: URL
  let sent = Shared(0)

  init() throws { file = try Fixtures.newFolder() / "file" }

  func server(_ change: @escaping @Sendable (inout Answer) -> Void = { _ in }) throws -> ScriptedServer {
    try ScriptedServer { [sent] request, peer in
      let ends = request.headers["Range"]?.split { !$0.isNumber }.compactMap { Int($0) }
      var answer = Answer(
        request: request, body: Self.body,
        range: ends.map { $0[0]..<($0.count > 1 ? $0[1] + 1 : Self.body.count) })
      change(&answer)
      if let status = answer.status { return peer.respond(status, answer.headers, body: answer.reason.bytes) }
      answer.headers["Content-Range"] = answer.range.map {
        "bytes \($0.lowerBound)-\($0.upperBound - 1)/\(answer.body.count)"
      }
      let part = answer.body[answer.range ?? answer.body.indices]
      peer.writeHead(answer.range == nil ? 200 : 206, answer.headers, length: part.count)
      var rest = part.prefix(answer.cutAfter)
      while !rest.isEmpty, peer.write(rest.prefix(32 << 10)) {
        sent.update { [count = min(rest.count, 32 << 10)] in $0 += count }
        rest = rest.dropFirst(32 << 10)
        peer.pause(answer.pause)
      }
      if answer.cutAfter < part.count { answer.stalls ? peer.hang() : peer.close() }
    }
  }

  /// It answers no range until all seven have come, as a refusal withdraws those that have not left.
  func serverThatAwaitsAllRanges(_ change: @escaping @Sendable (inout Answer) -> Void) throws
    -> ScriptedServer
  {
    let arrivals = DispatchGroup()
    for _ in 0..<7 { arrivals.enter() }
    return try server {
      if (2...8).contains($0.request.number) { arrivals.leave() }
      if $0.range != nil { _ = arrivals.wait(timeout: .now() + 10) }
      change(&$0)
    }
  }

  @discardableResult
  func download(
    from server: ScriptedServer, _ options: DownloadOptions = .init(connections: 8),
    expecting expected: Data = body,
    over transport: any HTTPTransport = CurlTransport(), progress: ProgressHandler? = nil
  ) async throws -> EndpointResponse<URL> {
    defer { withExtendedLifetime(server) {} }
    let sum = try shell("sha256sum", input: expected).text.prefix(64)
    let response = try await EndpointClient(baseURL: "\(server.url)", transport: transport)
      .download("f", to: file, download: options, verify: .sha256(String(sum)), progress: progress)
    #expect(file.contents == expected)
    #expect(file.deletingLastPathComponent().entries == ["file"])
    return response
  }

  func ranges(_ server: ScriptedServer) -> [String] { server.requests.compactMap { $0.headers["Range"] } }

  @Test func eightConnectionsShareTheFile() async throws {
    let (server, reports) = (try server { $0.pause = 0.03 }, Shared<[Int64]>())
    let response = try await download(from: server, progress: { reports.append($0.bytes) })
    #expect(response.statusCode == 200)
    #expect(response.metrics.bytesReceived == 4 << 20)
    #expect(ranges(server).count >= 7)
    #expect(server.requests.dropFirst().allSatisfy { $0.headers["If-Range"] == "\"1\"" })
    #expect(sent.value < 5 << 20)
    #expect(reports.value == reports.value.sorted())
    #expect(reports.value.last == 4 << 20)
  }

  @Test(arguments: ["small", "no ranges", "weak", "no validator", "one"]) func someGetOnePlainTransfer(
    kind: String
  ) async throws {
    let body = kind == "small" ? Self.body.prefix(1 << 20) : Self.body
    let server = try server {
      ($0.body, $0.pause) = (body, 0)
      if kind == "no ranges" { $0.headers["Accept-Ranges"] = nil }
      if kind == "weak" || kind == "no validator" { $0.headers["ETag"] = kind == "weak" ? "W/\"1\"" : nil }
    }
    try await download(from: server, kind == "one" ? .init() : .init(connections: 8), expecting: body)
    #expect(server.requests.count == 1)
    #expect(ranges(server) == [])
  }

  @Test(arguments: ["new version", "new version whole", "shifted", "longer", "412", "503", "coded"])
  func theFirstAnswerCompletesTheFileIfNoRangeFits(kind: String) async throws {
    let server = try serverThatAwaitsAllRanges {
      guard let range = $0.range else { return }
      ($0.body, $0.status) = (Self.other, Int(kind))
      if kind.hasPrefix("new") { $0.headers["ETag"] = "\"2\"" }
      if kind == "new version whole" { $0.range = nil }
      if kind == "shifted" { $0.range = (range.lowerBound - 1)..<range.upperBound }
      if kind == "longer" { $0.body += [1] }
      if kind == "coded" { $0.headers["Content-Encoding"] = "gzip" }
    }
    try await download(from: server)
    #expect(server.requests.count == 8)
  }

  @Test(arguments: [false, true]) func anObjectThatChangesUnderAGapIsFetchedAnew(resumes: Bool) async throws {
    let server = try serverThatRefusesGaps {
      ($0.body, $0.headers["ETag"], $0.range, $0.pause) = (Self.other, "\"2\"", nil, 0)
    }
    try await download(from: server, .init(resumes: resumes, connections: 8), expecting: Self.other)
  }

  @Test(arguments: [1, 4], ["slow", "stalled", "cut", "short"]) func theOthersTakeOverFromABadConnection(
    number: Int, fault: String
  ) async throws {
    let server = try server {
      guard $0.request.number == number else { return }
      // Alone, the slow one would take 160 s.
      if fault == "slow" {
        $0.pause = 10
      } else if fault != "short" {
        ($0.cutAfter, $0.stalls) = (100_000, fault == "stalled")
      }
      if fault == "short" { $0.range = $0.range?.prefix(1000) }
    }
    try await download(
      from: server, over: CurlTransport(options: .init(timeouts: Timeouts(total: .seconds(30)))))
  }

  @Test func rangesGoStraightToWhereTheFirstWasLed() async throws {
    let store = try server()
    let front = try ScriptedServer { request, peer in
      peer.respond(302, ["Location": "\(store.url)/f?sig=\(request.number)"])
    }
    try await download(
      from: front, over: CurlTransport().authorizing(origin: front.url) { AccessToken("secret") })
    #expect(front.requests.count == 1)
    #expect(store.requests.count >= 8)
    #expect(sent.value < 6 << 20)
    #expect(store.requests.allSatisfy { $0.headers["Authorization"] == nil })
  }

  @Test func aCapOfOneConnectionIsNoObstacle() async throws {
    try await download(from: try server(), over: CurlTransport(maxConnectionsPerHost: 1))
  }

  @Test func theRateCapHoldsForAllTogether() async throws {
    let start = ContinuousClock.now
    try await download(from: try server { $0.pause = 0 }, .init(maxBytesPerSecond: 4 << 20, connections: 8))
    #expect(.now - start > .milliseconds(850))
  }

  @Test func aWrongByteFailsTheChecksum() async throws {
    let server = try server { if $0.request.number == 5 { $0.body = Self.other } }
    #expect(try await failure { try await download(from: server) }.kind == .checksum)
    #expect(file.deletingLastPathComponent().entries == [])
  }

  @Test(arguments: [1, 8]) func anOutageKeepsEveryPart(connections: Int) async throws {
    let isDown = Shared(true)
    let server = try server {
      if isDown.value { ($0.cutAfter, $0.pause) = ($0.request.number <= 8 ? 400_000 : 0, 0.02) }
    }
    let error = try await failure { try await download(from: server) }
    #expect(error.kind == .interrupted)
    #expect(error.requestWasSent)
    (isDown.value, sent.value) = (false, 0)
    let response = try await download(from: server, .init(connections: connections))
    #expect(response.metrics.bytesReceived == (4 << 20) - 8 * 400_000)
  }

  @Test func itResumesAfterAKill() async throws {
    let isStalling = Shared(true)
    let server = try server {
      if isStalling.value { ($0.cutAfter, $0.stalls) = ($0.request.number <= 8 ? 400_000 : 0, true) }
    }
    await #expect(processExitsWith: .signal(SIGKILL)) { [url = server.url as URL, file = file as URL] in
      Task {
        try await EndpointClient(baseURL: "\(url)").download("f", to: file, download: .init(connections: 8))
      }
      let record = URL(fileURLWithPath: DownloadPaths(destination: file.path).record)
      try await eventually("all parts' record") {
        record.contents.flatMap(ResumeRecord.init(stored:))?.claimed.map(\.count)
          == Array(repeating: 400_000, count: 8)
      }
      raise(SIGKILL)
    }
    isStalling.value = false
    #expect(try await download(from: server).metrics.bytesReceived == (4 << 20) - 8 * 400_000)
  }

  @Test func aRecordOfVersion2StillOpens() async throws {
    try shell(
      "cp -R \(URL(fileURLWithPath: #filePath + "/../../../Fixtures/resume-v2").standardized.path)/. \(file.deletingLastPathComponent().path)"
    )
    let body = "first part, a gap, third part, the end\n".bytes
    let server = try server {
      ($0.body, $0.range) = (body, $0.range?.clamped(to: body.indices))
      $0.body.replaceSubrange(19..<29, with: "not wanted".utf8)
    }
    let api = try EndpointClient(
      baseURL: "http://files.test/v2",
      options: .init(connection: .init(connectTo: "127.0.0.1:\(server.port)")))
    try await api.download("report.txt", to: file)
    #expect(file.contents == body)
  }

  @Test func onlyIfChangedStillWorks() async throws {
    let server = try server { if $0.request.headers["If-None-Match"] == "\"1\"" { $0.status = 304 } }
    for status in [200, 304] {
      #expect(
        try await download(from: server, .init(onlyIfChanged: true, connections: 8)).statusCode == status)
    }
  }

  @Test(arguments: [0, 65]) func aCountOutOfBoundsIsRefused(count: Int) async throws {
    #expect(
      try await failure { try await download(from: try server(), .init(connections: count)) }.kind
        == .invalidRequest)
  }

  @Test func theTableGivesEachByteToOneReaderOnce() {
    var random = SeededRandom(seed: 8)
    for _ in 0..<300 {
      let length = random.int(10..<400)
      let kept: [Range<Int64>] = random.pick([[], [0..<3], [0..<2, 5..<9]])
      var counts = (0..<Int64(length)).map { byte in kept.count { $0.contains(byte) } }
      var table = RangeTable(
        length: Int64(length), written: kept, connections: random.int(1..<9), smallest: 4,
        hasRateCap: random.int(0..<3) == 0, at: 0)
      var readers = [(id: 0, range: (kept.first?.upperBound ?? 0)..<Int64(length), claimed: 0)]
      var now: Nanoseconds = 0
      for step in 1..<100_000 where !table.isComplete {
        now += random.pick([0, .second / 100, .second])
        if readers.count < 8, let range = table.assign(to: step, now: now) {
          readers.append((step, range, 0))
        }
        let index = random.int(readers.indices)
        let (id, range, claimed) = readers[index]
        if claimed > 0 {
          for byte in range.prefix(claimed) { counts[Int(byte)] += 1 }
          table.noteWritten(by: id, now: now)
          readers[index] = (id, range.dropFirst(claimed), 0)
        } else {
          let count = random.int(0..<20) == 0 ? 0 : min(range.count, random.int(1..<9))
          let areRangesGranted = random.int(0..<4) > 0
          if count > 0,
            let claim = table.claim(count, of: range, by: id, areRangesGranted: areRangesGranted, now: now)
          {
            #expect((1...count).contains(claim.count) && (claim.isOwed || !areRangesGranted))
            readers[index] = claim.isOwed ? (id, range, claim.count) : (id, range.dropFirst(claim.count), 0)
          } else {
            table.release(readers.remove(at: index).id)
          }
        }
        if table.written.flatMap({ $0.map(Int.init) }) != counts.indices.filter({ counts[$0] > 0 }) {
          Issue.record("the table is wrong")
        }
      }
      #expect(counts.allSatisfy { $0 == 1 })
    }
  }

  @Test(arguments: [false, true]) func underARateCapARangeGivesWayToAnOpenFirstAnswer(hasRateCap: Bool) {
    var table = RangeTable(
      length: 30, written: [], connections: 3, smallest: 4, hasRateCap: hasRateCap, at: 0)
    #expect(table.assign(to: 1, now: 0) == 10..<20)
    #expect(
      table.claim(1, of: 10..<20, by: 1, areRangesGranted: false, now: 0)?.count == (hasRateCap ? nil : 1))
    table.noteWritten(by: 1, now: 0)
    table.release(0)
    #expect(
      table.claim(1, of: (hasRateCap ? 10 : 11)..<20, by: 1, areRangesGranted: false, now: 0)?.isOwed == true)
  }

  @Test func aCookieOfTheFirstAnswerDoesNotTurnRangesOff() async throws {
    let server = try server { ($0.pause, $0.headers["Set-Cookie"]) = (0.03, "lb=\($0.request.number)") }
    let transport = CurlTransport(options: .init(keepsCookies: true))
    try await download(from: server, over: transport)
    #expect(sent.value < 5 << 20)
    #expect(server.requests.allSatisfy { $0.headers["Cookie"] == nil })
    let earlierCount = server.requests.count
    try await download(from: server, over: transport)
    #expect(sent.value < 10 << 20)
    #expect(server.requests.dropFirst(earlierCount).allSatisfy { $0.headers["Cookie"] == "lb=1" })
  }

  @Test func theConnectionsShareTheMinimumRate() async throws {
    // Each brings 320 KiB a second.
    let rate = MinimumRate(bytesPerSecond: 600_000, over: .milliseconds(500))
    try await download(
      from: try server { $0.pause = 0.1 }, over: CurlTransport(options: .init(minimumRate: rate)))
  }

  @Test(arguments: [429, 403]) func theFirstAnswerReadsOnWhenOnlyOneRangeIsGranted(status: Int) async throws {
    let server = try serverThatAwaitsAllRanges {
      guard let range = $0.range, range.lowerBound != 1 << 19 else { return }
      ($0.status, $0.headers["Retry-After"]) = (status, status == 429 ? "100" : nil)
    }
    try await download(from: server)
    #expect(server.requests.count == 8)
  }

  @Test func aWaitThatARangeIsGivenEndsTheAttempt() async throws {
    let server = try serverThatRefusesGaps { ($0.status, $0.headers["Retry-After"]) = (429, "100") }
    let error = try await failure(as: Rejected.self) { try await download(from: server) }
    #expect(error.statusCode == 429)
    #expect(server.requests.count <= 10)
  }

  @Test func aRefusalOfEveryGapIsThrownWithItsStatus() async throws {
    let server = try server {
      if $0.request.number <= 8 { $0.cutAfter = 400_000 }
      if $0.request.number > 8 && $0.request.headers["Range"]?.hasSuffix("-") == false { $0.status = 404 }
      if $0.request.number > 8 { $0.cutAfter = 200_000 }
    }
    _ = try await failure { try await download(from: server) }
    #expect(try await failure(as: Rejected.self) { try await download(from: server) }.statusCode == 404)
  }

  /// Two of the first eight connections are cut, and `refuse` answers what is asked after them.
  func serverThatRefusesGaps(_ refuse: @escaping @Sendable (inout Answer) -> Void) throws -> ScriptedServer {
    try server {
      if $0.request.number == 8 { $0.cutAfter = 100_000 }
      if $0.request.number == 1 { $0.cutAfter = 200_000 }
      if $0.request.number > 8 { refuse(&$0) }
    }
  }

  @Test func aRefusalOfARangeDoesNotShowItsCookie() async throws {
    let transport = CurlTransport(options: .init(keepsCookies: true))
    let login = try ScriptedServer { _, peer in peer.respond(200, ["Set-Cookie": "session=k7Qw93hfTz01"]) }
    try await EndpointClient(baseURL: "\(login.url)", transport: transport).get("login")
    let server = try serverThatRefusesGaps {
      ($0.status, $0.headers["Retry-After"], $0.headers["Content-Type"]) = (429, "100", "text/plain")
      $0.reason = "too many for \($0.request.headers["Cookie"] ?? "")"
    }
    let error = try await failure(as: Rejected.self) { try await download(from: server, over: transport) }
    #expect("\(error)".contains("too many for session="))
    #expect(!"\(error)".contains("k7Qw93hfTz01"))
  }

  @Test func aRefusalOfARangeIsNeverTheFile() async throws {
    let server = try serverThatRefusesGaps {
      ($0.status, $0.headers["Retry-After"], $0.reason) = (503, "100", "busy")
    }
    let endpoint = FileDownloadEndpoint(
      destination: file, pathPrefix: "f", statusCodes: [200, 503], download: .init(connections: 8))
    let error = try await failure { try await EndpointClient(baseURL: "\(server.url)").load(endpoint) }
    #expect(error.kind == .interrupted)
    #expect(file.contents == nil)
  }

  @Test(arguments: [412, 416]) func aChangedObjectIsFetchedAnewWhateverWaitIsNamed(status: Int) async throws {
    let server = try serverThatRefusesGaps {
      ($0.body, $0.headers["ETag"], $0.pause) = (Self.other, "\"2\"", 0)
      if $0.range != nil { ($0.status, $0.headers["Retry-After"]) = (status, "100") }
    }
    try await download(from: server, expecting: Self.other)
  }

  @Test(arguments: [403, 429]) func theLongestWaitEndsTheAttempt(firstStatus: Int) async throws {
    let server = try server {
      guard let range = $0.range else {
        ($0.cutAfter, $0.pause) = (300_000, 0.1)
        return
      }
      let isLate = range.lowerBound == 1 << 19
      Thread.sleep(forTimeInterval: isLate ? 0.5 : 0.25)
      $0.status = isLate ? 503 : firstStatus
      $0.headers["Retry-After"] = isLate ? "200" : firstStatus == 429 ? "100" : nil
    }
    #expect(try await failure(as: Rejected.self) { try await download(from: server) }.statusCode == 503)
    #expect(server.requests.count <= 8)
  }

  @Test func aShutdownDuringAWaitIsReportedAsOne() async throws {
    let server = try server {
      ($0.cutAfter, $0.stalls) = (100_000, true)
      if $0.range != nil { ($0.status, $0.headers["Retry-After"]) = (429, "100") }
    }
    let transport = CurlTransport()
    async let error = failure { try await download(from: server, over: transport) }
    try await eventually("a range") { server.requests.count > 1 }
    await transport.shutdown(gracePeriod: .milliseconds(300))
    #expect(try await error.message == TransportError.shutDown.message)
  }

  @Test func rangesThatWaitForAConnectionObeyAWait() async throws {
    let server = try server { if $0.range != nil { ($0.status, $0.headers["Retry-After"]) = (429, "100") } }
    let errors = Shared<[any Error]>()
    let transport = CurlTransport(maxConnectionsPerHost: 2).decoratingHops {
      Decorating($0) { request, hop in
        do { return try await hop.send(request) } catch {
          errors.append(error)
          throw error
        }
      }
    }
    try await download(from: server, over: transport)
    #expect(server.requests.count == 2)
    #expect(errors.value.map { ($0 as? TransportError)?.kind } == Array(repeating: .cancelled, count: 6))
  }

  @Test(arguments: ["slow", "stalled"]) func theFirstAnswerTakesOverWhileNoRangeIsGranted(fault: String)
    async throws
  {
    let server = try server {
      // The refusals must come before the first answer has ended its own part.
      if $0.range == nil { $0.pause = 0.03 }
      guard let range = $0.range else { return }
      guard range.lowerBound == 1 << 19 else {
        $0.status = 403
        return
      }
      if fault == "slow" { $0.pause = 10 } else { ($0.cutAfter, $0.stalls) = (100_000, true) }
    }
    try await download(
      from: server, over: CurlTransport(options: .init(timeouts: Timeouts(total: .seconds(30)))))
  }

  @Test func underARateCapRangesGiveWayToAnAnswerThatMustReadPastThem() async throws {
    let server = try server {
      guard let range = $0.range else {
        $0.pause = 0
        return
      }
      if range.upperBound == 4 << 20 { $0.status = 403 } else { $0.pause = 0.1 }
    }
    try await download(from: server, .init(maxBytesPerSecond: 2 << 20, connections: 8))
    #expect(sent.value < 11 << 19)
  }

  @Test func aHopDecoratorMaySendARefusedRangeAgain() async throws {
    let refused = Shared<[Range<Int>]>()
    let server = try server {
      $0.pause = 0.03
      guard let range = $0.range, !refused.value.contains(range) else { return }
      refused.append(range)
      $0.status = 401
    }
    let transport = CurlTransport().decoratingHops {
      Decorating($0) { request, hop in
        let response = try await hop.send(request)
        return response.statusCode == 401 ? try await hop.send(request) : response
      }
    }
    try await download(from: server, over: transport)
    #expect(ranges(server).count >= 14)
  }

  @Test func underARateCapRangesGoOnThatTheFirstAnswerNeedNotPass() async throws {
    let server = try server {
      $0.pause = $0.range == nil ? 0.06 : 0.03
      if $0.range == nil { $0.cutAfter = 3 << 19 }
      guard $0.range?.lowerBound == 1 << 19 else { return }
      Thread.sleep(forTimeInterval: 0.3)
      $0.status = 403
    }
    try await download(from: server, .init(maxBytesPerSecond: 100 << 20, connections: 8))
    #expect(server.requests.count == 8)
  }
}
