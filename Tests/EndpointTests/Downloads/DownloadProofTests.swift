import Endpoint
import EndpointChecksums
import TestSupport
import TestTraits
import Testing

/// What must be shown before a download replaces a good file.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DownloadProofTests {
  let file: URL

  init() throws {
    file = try Fixtures.newFolder() / "file"
    try "old".bytes.write(to: file)
  }

  @Test(arguments: ["HTTP/1.0 200 OK\r\n", "HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\n"])
  func aBodyThatEndsWithItsConnectionIsRefused(head: String) async throws {
    let server = try ScriptedServer.replying(head + "\r\nhal")
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(cache: .memory(maxBytes: 1 << 20)))
    #expect(try await api.get("") == "hal")
    let error = try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: file), by: api)
    #expect(error.description.contains("verify"))
    #expect(error.description.contains("acceptsUnframedBody"))
    #expect(file.contents?.text == "old")
    #expect(file.deletingLastPathComponent().entries == ["file"])
  }

  @Test(arguments: [false, true]) func aChecksumOrTheOptionAcceptsIt(hasChecksum: Bool) async throws {
    let server = try ScriptedServer.replying("HTTP/1.0 200 OK\r\n\r\nnew")
    let sum = try shell("sha256sum", input: "new".bytes).text
    try await client(server.url).download(
      "", to: file, download: DownloadOptions(acceptsUnframedBody: !hasChecksum),
      verify: hasChecksum ? .sha256(sum) : nil)
    #expect(file.contents?.text == "new")
  }

  @Test(arguments: [0, 12, Int.max]) func compressionShowsItsOwnEnd(kept: Int) async throws {
    let packed = try shell("gzip", input: "new".bytes)
    let server = try ScriptedServer { _, peer in
      peer.write("HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n".bytes + packed.prefix(kept))
      peer.close()
    }
    _ = try? await client(server.url).download("", to: file)
    #expect(file.contents?.text == (kept == .max ? "new" : "old"))
  }

  @Test(arguments: [202, 204, 205], [false, true]) func aStatusThatBringsNoFileReplacesNone(
    status: Int, isCanned: Bool
  ) async throws {
    struct Canned: HTTPTransport {
      let response: TransportResponse
      func send(_ request: TransportRequest) -> TransportResponse { response }
    }
    let body = status == 202 ? #"{"state":"pending"}"# : ""
    let server = try ScriptedServer.json(body, status: status)
    let canned = Canned(response: TransportResponse(statusCode: status, body: body.bytes))
    let api = Controller(defaultServerUrl: server.url, transport: isCanned ? canned : CurlTransport())
    let error = try await failure(as: Rejected.self) { try await api.download("", to: file) }
    #expect(error.statusCode == status)
    #expect(error.body.text == body)
    #expect(file.contents?.text == "old")
    let fresh = try Fixtures.newFolder() / "fresh"
    _ = try? await api.download("", to: fresh)
    #expect(fresh.contents == (status == 202 ? nil : Data()))
  }

  @Test func aDownloadOverALinkIsAsPrivateAsItsTarget() async throws {
    let (server, link) = (try ScriptedServer.json("new"), try Fixtures.newFolder() / "link")
    chmod(file.path, 0o600)
    symlink(file.path, link.path)
    try await client(server.url).download("", to: link)
    #expect(link.permissions == 0o600)
    #expect(file.contents?.text == "old")
  }

  @Test func aDecoratorThatRebuildsTheResponseHidesNothing() async throws {
    let server = try ScriptedServer.replying("HTTP/1.0 200 OK\r\n\r\nhal")
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().decoratingHops(Rebuilding.init))
    try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: file), by: api)
  }

  @Test func aLengthHoldsBesideAnotherTransferEncoding() async throws {
    let server = try ScriptedServer.replying(
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 100\r\n\r\nhalf")
    try await expectFailure(.interrupted, raw(at: server.url))
    try await expectFailure(.interrupted, FileDownloadEndpoint(destination: file, serverUrl: server.url))
  }

  @Test func aPartInA200IsRefused() async throws {
    let server = try ScriptedServer.json("half", headers: ["Content-Range": "bytes 0-3/100"])
    try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: file, serverUrl: server.url))
    #expect(file.contents?.text == "old")
  }
}
