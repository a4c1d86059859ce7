import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CurlCommandTests {
  func command(
    _ endpoint: Endpoint<Data>, _ options: TransferOptions = TransferOptions(),
    by transport: CurlTransport? = nil
  ) async throws -> String {
    try await (transport ?? CurlTransport(options: options)).unredactedCurlCommand(
      for: client().transportRequest(for: endpoint))
  }

  /// Runs it from a file, as a command may be longer than an argument.
  @discardableResult func run(_ command: String, input: Data = Data()) throws -> Data {
    let folder = try Fixtures.newFolder()
    try command.bytes.write(to: folder / "script")
    defer { #expect(folder.entries == ["script"]) }
    return try shell("cd \(folder.path); TMPDIR=\(folder.path) sh script", input: input)
  }

  @Test func itSendsWhatTheTransportSends() async throws {
    let (server, transport) = (
      try ScriptedServer.json(), CurlTransport(options: TransferOptions(keepsCookies: true))
    )
    try transport.setCookie(CurlTransport.Cookie(name: "a", value: "b'c", domain: "127.0.0.1"))
    let file = try Fixtures.newFolder() / "it's"
    try SeededRandom.bytes(3000).write(to: file)
    var random = SeededRandom(seed: 14)
    let bodies: [RequestBody?] =
      [
        nil, .data("@/etc/hostname".bytes), .data("a\r\n\u{1B}\0".bytes), .data(SeededRandom.bytes(200_000)),
        .file(file, range: 10..<20), .multipart([.field("a", "b"), .file("f", file)]),
      ]
      + (0..<12).map { _ in .data((random.awkwardText() + "$(x)\n").bytes, contentType: "text/plain") }
    for body in bodies {
      let endpoint = raw(
        "a" + random.awkwardText().filter { $0 != "/" },
        at: URL(string: "http://u:p%27@127.0.0.1:\(server.port)"), method: .post,
        headers: ["X-A": "a" + random.awkwardText() + "a", "X-Empty": ""], upload: body)
      try run(await command(endpoint, by: transport))
      try await Controller(transport: transport).load(endpoint)
      let (printed, real) = (server.requests.dropLast().last!, server.requests.last!)
      #expect(printed.target == real.target)
      #expect(printed.body == real.body)
      #expect(
        printed.headers.dictionary.filter { $0.key != "Accept-Encoding" }
          == real.headers.dictionary.filter { $0.key != "Accept-Encoding" })
    }
    try run(
      await command(raw(at: server.url, method: .put, upload: .stream(chunks([])).gzipped())),
      input: "typed".bytes)
    #expect(try shell("gunzip", input: server.requests.last!.body).text == "typed")
  }
}
