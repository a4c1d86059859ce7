import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCore

extension DownloadSource {
  init(_ url: String, headers: HeaderFields = [:]) async throws {
    let request = TransportRequest(url: try RequestURL(url), headers: headers)
    let identity = await IdentityRule(transport: TransportContext()).identity(of: request)
    self.init(asked: request.url, redirectedURL: nil, identity: identity)
  }
}

/// Makes a new response from the public fields.
struct Rebuilding: TransportDecorator {
  let base: any HTTPTransport

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    let old = try await base.send(request)
    var new = TransportResponse(statusCode: old.statusCode, headers: old.headers, body: old.body)
    new.stream = old.stream
    return new
  }
}

/// Two objects with one size and ETag, and zeros around the cut, so that only their identity tells them apart.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DownloadIdentityTests {
  /// How the caller's first and second request differ.
  enum Change: CaseIterable {
    case redirect, redirectUnderRebuilding, query, snapshot, header, observersHeader, cookie, jar, language,
      user,
      socketTarget
    case nothing, signature, signedRedirect, token, sessionCookie, requestID

    var isAnotherObject: Bool { Self.allCases.prefix { $0 != .nothing }.contains(self) }
  }

  let versions = [1, 2].map { Data([$0]) + Data(count: 299_998) + Data([$0]) }
  let file: URL
  let files: FileServer
  let front: ScriptedServer
  let location = Shared("")

  init() throws {
    file = try Fixtures.newFolder() / "file"
    files = try FileServer(versions[0])
    front = try ScriptedServer { [location, url = files.url] _, peer in
      peer.respond(302, ["Location": "\(url)/\(location.value)"])
    }
  }

  @discardableResult
  func download(_ change: Change, _ round: Int, _ options: DownloadOptions = DownloadOptions()) async throws
    -> Int
  {
    let signature = "X-Amz-Date=2026010\(round)&X-Amz-Expires=\(round)&X-Amz-Signature=\(round)&versionId=7"
    let engine = CurlTransport(options: TransferOptions(keepsCookies: true))
    var transport: any HTTPTransport = engine
    var (url, headers, transfer) = ("\(files.url)/f", [String: String](), TransferOptions())
    switch change {
    case .redirect: (url, location.value) = ("\(front.url)/latest", "v\(round)")
    case .redirectUnderRebuilding:
      (url, location.value) = ("\(front.url)/latest", "v\(round)")
      transport = engine.decoratingHops(Rebuilding.init)
    case .signedRedirect: (url, location.value) = ("\(front.url)/latest", "f?" + signature)
    case .query: url += "?date=\(round)&sig=\(round)"
    case .snapshot: url += "?timestamp=\(round)&token=t"
    case .signature: url += "?" + signature
    case .header: headers["X-Tenant"] = "\(round)"
    case .observersHeader:
      transport = engine.observed(by: HeaderSetter(name: "X-Tenant", value: Shared("\(round)")))
    case .cookie: headers["Cookie"] = "tenant=\(round)"
    case .jar: try engine.setCookie(.init(name: "tenant", value: "\(round)", domain: "127.0.0.1"))
    case .sessionCookie:
      try engine.setCookie(.init(name: "JSESSIONID", value: "\(round)", domain: "127.0.0.1"))
    case .language: headers["Accept-Language"] = ["fi", "sv"][round]
    case .user: url = url.replacing("//", with: "//user\(round):password@")
    case .socketTarget: transfer.connection.connectTo = ["127.0.0.1", "localhost"][round]
    case .token: headers["Authorization"] = "Bearer \(round)"
    case .requestID: headers["X-Request-ID"] = "\(round)"
    case .nothing: break
    }
    return try await Controller(transport: transport)
      .download(RequestPath(url: url), to: file, headers: headers, options: transfer, download: options)
      .statusCode
  }

  @Test(arguments: Change.allCases) func onlyTheSameObjectContinuesAFile(change: Change) async throws {
    files.state.update { $0.cutAfter = 200_000 }
    #expect(try await failure { try await download(change, 0) }.kind == .interrupted)
    let expected = versions[change.isAnotherObject ? 1 : 0]
    files.state.update { $0.body = expected }
    try await download(change, 1)
    #expect(file.contents == expected)
    let overlap = change == .nothing || change == .requestID ? 0 : 65536
    #expect(files.starts.last! == (change.isAnotherObject ? nil : 200_000 - overlap))
  }

  /// A fresh signature on the caller's own URL is fetched, as a parameter such as `token` may also name the file.
  @Test(arguments: Change.allCases) func onlyTheSameObjectIsUnchanged(change: Change) async throws {
    let options = DownloadOptions(onlyIfChanged: true)
    try await download(change, 0, options)
    #expect(try await download(change, 0, options) == 304)
    files.state.update { $0.body = versions[1] }
    let isFetched = change.isAnotherObject || change == .signature
    #expect(try await download(change, 1, options) == (isFetched ? 200 : 304))
    #expect(file.contents == versions[isFetched ? 1 : 0])
  }

  @Test(arguments: [false, true]) func anotherReplicaContinuesOnlyWithTheSameOverlap(isSame: Bool)
    async throws
  {
    let first = SeededRandom.bytes(300_000)
    let other = try FileServer(isSame ? first : SeededRandom.bytes(300_000, seed: 2))
    files.state.update { ($0.body, $0.cutAfter) = (first, 200_000) }
    let transport = CurlTransport().balancing(
      across: [files.url, other.url], policy: BalancingPolicy(preference: .givenOrder))
    try await Controller(defaultServerUrl: files.url, transport: transport).download("f", to: file)
    #expect(file.contents == other.state.value.body)
    #expect(other.starts == [200_000 - 65536] + (isSame ? [] : [nil]))
  }

  static let monday = "Mon, 01 Jan 2024 00:00:00 GMT"

  /// The server says 304 to any condition. `headers` are those of its 200, and `later` those of its 304.
  @Test(
    arguments: [
      (["Last-Modified": monday], [:], 304), ([:], [:], 200),
      (["Last-Modified": monday, "Date": monday], [:], 200),
      (["Last-Modified": monday], ["Last-Modified": "Sun, 31 Dec 2023 00:00:00 GMT"], 200),
      (["ETag": "\"1\""], ["ETag": "\"2\""], 200), (["ETag": "\"1\""], ["ETag": "W/\"1\""], 304),
    ] as [(HeaderFields, HeaderFields, Int)])
  func a304CountsOnlyIfItProvesTheFileCurrent(headers: HeaderFields, later: HeaderFields, status: Int)
    async throws
  {
    let server = try ScriptedServer { request, peer in
      let isConditional = request.head.contains("\nIf-")
      peer.respond(
        isConditional ? 304 : 200, isConditional ? later : headers, body: Data(count: isConditional ? 0 : 9))
    }
    let (api, options) = (client(server.url), DownloadOptions(onlyIfChanged: true))
    try await api.download("", to: file, download: options)
    #expect(try await api.download("", to: file, download: options).statusCode == status)
  }

  @Test func aPartNeverPassesForTheWhole() async throws {
    let (api, options) = (client(files.url), DownloadOptions(onlyIfChanged: true))
    try await api.download(
      "f", to: file, headers: ["Range": "bytes=9-", "If-Range": "\"v1\""], download: options)
    try await api.download("f", to: file, download: options)
    #expect(file.contents == versions[0])
  }

  func fetchReport(_ headers: [String: String], _ options: DownloadOptions) async throws -> Int {
    files.state.update { $0.body = "first half, second half\n".bytes }
    return try await client().download(
      "http://files.test/v1/report.txt?sig=a", to: file, headers: headers,
      options: .init(connection: .init(connectTo: "127.0.0.1:\(files.server.port)")), download: options
    ).statusCode
  }

  @Test(arguments: [("Accept", 12), ("Authorization", 6), ("X-Tenant", nil)] as [(String, Int?)])
  func aReleasesRecordStandsForARequestWithNoHeaders(header: String, start: Int?) async throws {
    try shell(
      "cp -r \(Fixtures.repository.path)/Tests/Fixtures/resume-v1/. \(file.deletingLastPathComponent().path)")
    #expect(try await fetchReport([header: "a"], DownloadOptions()) == 200)
    #expect(files.starts.last! == start)
    #expect(file.contents?.text == "first half, second half\n")
  }

  /// Records on disk hold these, so a change would restart every partial download.
  @Test func theDigestsNeverChange() async throws {
    let source = try await DownloadSource(
      "http://files.test/f?v=1&sig=a",
      headers: ["X-Tenant": "t", "Cookie": "a=b", "Authorization": "Bearer t"])
    #expect(
      source.identity.objectDigest == "20c4e3d6e9bf0592780324c9b28bcd35751d000e899ec4f68889ee0db05ebe72")
    #expect(
      source.identity.accessDigest == "5f05e36c4c900ae8a43012d0f69bb478968e637dcc2efdc9cb68ef9ae0ae6bfe")
  }
}
