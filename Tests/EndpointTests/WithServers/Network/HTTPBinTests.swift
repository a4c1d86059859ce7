import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Against a server that we did not write.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HTTPBinTests {
  struct Echo: Decodable {
    var method: String?
    var data: String?
    var args: [String: String]?
    var form: [String: String]?
    var files: [String: String]?
    var cookies: [String: String]?
  }

  let controller = client(RealServer.httpbin.url)

  @Test(arguments: [EndpointHttpMethod.get, .post, .put, .patch, .delete]) func methods(
    method: EndpointHttpMethod
  ) async throws {
    let text = ["a b&c": "é+=%"]
    let echo = try await controller.load(
      CodableEndpoint<Echo>(
        pathPrefix: "anything", method: method, queryParams: text, formParams: method == .get ? nil : text))
    #expect(echo.method == method.rawValue && echo.args == text && echo.form == (method == .get ? [:] : text))
  }

  @Test func headAndOptions() async throws {
    #expect(try await controller.load(raw("get", method: .head)).isEmpty)
    #expect(
      try await controller.response(raw("get", method: .options)).headers["Allow"]?.contains("GET") == true)
  }

  @Test func multipart() async throws {
    let file = try Fixtures.newFolder() / "no\"tes.txt"
    try "line\r\n--line".bytes.write(to: file)
    let form = RequestBody.multipart([
      .field("naïve", "é\n"), .file("notes", file), .part("more", .file(file, range: 0..<4), filename: "m"),
    ])
    let echo = try await controller.load(
      CodableEndpoint<Echo>(pathPrefix: "post", method: .post, upload: form))
    #expect(echo.form == ["naïve": "é\n"] && echo.files == ["notes": "line\r\n--line", "more": "line"])
  }

  @Test func redirects() async throws {
    for path in ["relative-redirect/3", "absolute-redirect/3"] {
      #expect(try await controller.response(raw(path)).metrics.redirectCount == 3)
    }
    try await expectFailure(.redirect, raw("redirect/11"), by: controller)
    let moved = CodableEndpoint<Echo>(
      pathPrefix: "redirect-to", method: .post, queryParams: ["url": "/anything", "status_code": "307"],
      json: [1])
    #expect(try await controller.load(moved).data == "[1]")
    let cookies = CodableEndpoint<Echo>(
      pathPrefix: "cookies/set", queryParams: ["k": "v"], options: .init(keepsCookies: true))
    #expect(try await controller.load(cookies).cookies == ["k": "v"])
  }

  @Test(arguments: ["gzip", "deflate", "brotli"]) func encodings(path: String) async throws {
    let echo = try? await controller.load(CodableEndpoint<Echo>(pathPrefix: path))
    #expect(echo?.method == "GET" || (path == "brotli" && !LinkedLibcurl.hasBrotli))
  }

  @Test func authentication() async throws {
    try await controller.load(Endpoint<Data>(pathPrefix: "basic-auth/u/p w", username: "u", password: "p w"))
    #expect(
      try await failure(as: Rejected.self) { try await controller.load(raw("basic-auth/u/p")) }.statusCode
        == 401)
    controller.addAuthBearer(authToken: "abc")
    #expect(try await controller.load(raw("headers")).text.contains("Bearer abc"))
  }

  @Test func ranges() async throws {
    #expect(try await controller.load(raw("range/26", headers: ["Range": "bytes=2-4"])).text == "cde")
    let folder = try Fixtures.newFolder()
    func endpoint() -> FileDownloadEndpoint {
      FileDownloadEndpoint(
        destination: folder / "f", pathPrefix: "range/2600",
        queryParams: ["duration": "4", "chunk_size": "10"])
    }
    let slow = Task { try await controller.load(endpoint()) }
    try await eventually { folder.entries.count == 2 }
    slow.cancel()
    _ = await slow.result
    let response = try await controller.response(endpoint())
    #expect(
      response.payload.contents?.text == String(repeating: "abcdefghijklmnopqrstuvwxyz", count: 100)
        && response.metrics.bytesReceived < 2600)
  }

  @Test func streams() async throws {
    #expect(
      try await controller.stream(raw("stream/20")).jsonLines(of: Plan.self).all().map(\.id) == Array(0..<20))
    #expect(try await controller.stream(raw("stream-bytes/50000")).reduce(0) { $0 + $1.count } == 50000)
  }
}
