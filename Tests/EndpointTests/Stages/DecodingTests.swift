import Endpoint
import EndpointChecksums
import FuzzTargets
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct DecodingTests {
  static let text = (0..<30_000).map { "line \($0 * 7919 % 10_007)\n" }.joined().bytes
  static let packers: [ContentCoding: String] = [
    .gzip: "gzip -n", .brotli: "brotli -q 4", .zstd: "zstd", .deflate: "gzip -n | tail -c +11 | head -c -8",
  ]

  func serving(_ body: Data, as coding: String, status: Int = 200) throws -> ScriptedServer {
    try ScriptedServer { _, peer in peer.respond(status, ["Content-Encoding": coding], body: body) }
  }

  @Test func theCodingsAreThoseOfLibcurl() async throws {
    let server = try ScriptedServer.json()
    try await client(server.url).load(raw())
    let expected = [
      "deflate", "gzip", LinkedLibcurl.hasBrotli ? "br" : nil, LinkedLibcurl.hasZstd ? "zstd" : nil,
    ]
    #expect(
      server.requests[0].headers["Accept-Encoding"] == expected.compactMap { $0 }.joined(separator: ", "))
  }

  @Test(arguments: ContentCoding.allCases, Way.allCases) func aWholeStreamIsDecodedAndHalfOfOneIsInterrupted(
    coding: ContentCoding, way: Way
  ) async throws {
    let packed = try shell(Self.packers[coding]!, input: Self.text)
    let whole = try serving(packed, as: coding.rawValue.uppercased())
    guard coding.isAvailable else {
      let error = try await failure { try await way.load(by: client(whole.url)) }
      #expect(error.description.contains("built without"))
      return
    }
    #expect(try await way.load(by: client(whole.url)) == Self.text)
    for length in [packed.count / 2, packed.count - 1] {
      let cut = try serving(packed.prefix(length), as: coding.rawValue)
      #expect(try await failure { try await way.load(by: client(cut.url)) }.kind == .interrupted)
    }
    let empty = try serving(Data(), as: coding.rawValue)
    #expect(try await way.load(by: client(empty.url)).isEmpty)
  }

  @Test func anySplitOfAnyStackGivesTheSameBytes() throws {
    var random = SeededRandom(seed: 12)
    for _ in 0..<25 {
      let codings = (0..<random.int(1..<4)).map { _ in
        random.pick(ContentCoding.allCases.filter(\.isAvailable))
      }
      let body = random.pick([
        Self.text, Data(count: 128 << 10), Data(count: 1 << 20), SeededRandom.bytes(random.int(1..<200_000)),
      ])
      var rest = try shell(codings.map { Self.packers[$0]! }.joined(separator: " | "), input: body)
      var pieces: [Data] = []
      while !rest.isEmpty {
        pieces.append(rest.prefix(random.pick([1, 2, 9, 5000, 300_000])))
        rest = rest.dropFirst(pieces[pieces.count - 1].count)
      }
      #expect(FuzzTarget.decoded(pieces, codings) == Array(body), "\(codings)")
      #expect(FuzzTarget.decoded(pieces.dropLast(), codings) == (pieces.count == 1 ? [] : nil), "\(codings)")
    }
  }

  @Test(arguments: [
    ("UTF-8", "cat"), ("identity", "cat"), ("", "cat"), ("x-gzip", "gzip"), ("aws-chunked , gzip", "gzip"),
    ("gzip,gzip", "gzip | gzip"),
    ("deflate", "gzip"), ("gzip", "gzip; printf '\\0\\0\\r\\n'"),
    ("deflate", "gzip -n | tail -c +11 | head -c -4"),
    ("gzip", "dd bs=1 count=3 | gzip; gzip"),
  ])
  func whatServersReallySendIsRead(coding: String, command: String) async throws {
    let server = try serving(try shell(command, input: "[1,2,3]".bytes), as: coding)
    for way in Way.allCases { #expect(try await way.load(by: client(server.url)).text == "[1,2,3]") }
  }

  @Test func deflateInItsWrapperIsRead() async throws {
    let server = try serving(
      Data([0x78, 0x9C, 0x4B, 0x4C, 0x4A, 0x06, 0x00, 0x02, 0x4D, 0x01, 0x27]), as: "deflate")
    #expect(try await client(server.url).load(raw()).text == "abc")
  }

  @Test(arguments: ["cat", "gzip; echo more", "gzip | head -c -8; echo 1234567"]) func damageIsNamed(
    command: String
  ) async throws {
    let body = try shell(command, input: Self.text)
    let server = try serving(body, as: "gzip")
    #expect(
      try await expectFailure(.invalidResponse, raw(at: server.url)).description.contains("not valid gzip"))
    #expect(try await client(server.url).load(raw(.init(decompresses: false))) == body)
    let refusing = try serving(body, as: "gzip", status: 500)
    #expect(
      try await failure(as: Rejected.self) { try await client(refusing.url).load(raw()) }.statusCode == 500)
  }

  @Test(arguments: Way.allCases) func stackedCodingsAroundNothingAreRefused(way: Way) async throws {
    let emptyBlocks = Data(repeatElement([0, 0, 0, 0xFF, 0xFF] as [UInt8], count: 200_000).joined())
    let member = try shell("gzip", input: emptyBlocks)
    let head = try shell("gzip", input: Data([0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3]))
    let bomb = try shell("gzip -9", input: head + repeatElement(member, count: 2000).joined())
    let server = try serving(bomb, as: "gzip, gzip, gzip")
    #expect(try await failure { try await way.load(by: client(server.url)) }.kind == .tooLarge)
    let deep = try serving(bomb, as: "gzip,gzip,gzip,gzip,gzip,gzip")
    #expect(try await failure { try await way.load(by: client(deep.url)) }.description.contains("limit is 5"))
  }

  @Test func totalAndCancellationEndALongDecoding() async throws {
    let member = try shell("head -c 10000000 /dev/zero | gzip")
    let server = try serving(
      try shell("gzip", input: Data(repeatElement(member, count: 3000).joined())), as: "gzip, gzip")
    let controller = client(server.url)
    let stream = try await controller.stream(raw(.init(timeouts: Timeouts(total: .milliseconds(500)))))
    #expect(try await failure { for try await _ in stream {} }.timeout == .total)
    let reading = Task { for try await _ in try await controller.stream(raw()) {} }
    try await eventually { server.requests.count == 2 }
    reading.cancel()
    #expect(try await failure { try await reading.value }.kind == .cancelled)
  }

  @Test func unreadStreamsStayFlat() async throws {
    let server = try serving(try shell("head -c 56M /dev/zero | gzip"), as: "gzip")
    let controller = client(server.url)
    let growth = try await ThisProcess.peakGrowth {
      let streams = try await concurrently(10) { _ in try await controller.stream(raw()) }
      for stream in streams {
        let count = try await stream.reduce(0) { $0 + $1.count }
        #expect(count == 56 << 20)
      }
    }
    #expect(growth < 16 || ThisProcess.isSanitized)
  }

  @Test func limitsCountDecodedBytes() async throws {
    let noise = SeededRandom.bytes(100_000)
    let server = try serving(try shell("gzip", input: noise), as: "gzip")
    for way in Way.allCases {
      #expect(try await way.load(by: client(server.url), .init(maxBodyBytes: 100_000)) == noise)
      #expect(
        try await failure { try await way.load(by: client(server.url), .init(maxBodyBytes: 99_999)) }
          .description.contains("99999"))
    }
  }

  @Test func truncatingDoesNotWaitForTheRest() async throws {
    let packed = try shell("gzip", input: Self.text)
    let server = try ScriptedServer { _, peer in
      peer.writeHead(200, ["Content-Encoding": "gzip"])
      peer.writeChunk(packed.prefix(2000))
      peer.hang()
    }
    let response = try await client(server.url).response(raw(.init(truncateBodyAt: 100)))
    #expect(response.payload == Self.text.prefix(100))
    #expect(response.isTruncated)
    try await eventually { server.openCount == 0 }
  }

  @Test func aChecksumOfTheCompressedFileNamesTheOption() async throws {
    let packed = try shell("gzip", input: Self.text)
    let server = try serving(packed, as: "gzip")
    let endpoint = FileDownloadEndpoint(
      destination: try Fixtures.newFolder() / "a.tar.gz", serverUrl: server.url,
      verify: .sha256(try shell("sha256sum", input: packed).text))
    #expect(try await expectFailure(.checksum, endpoint).description.contains("decompresses: false"))
  }

  @Test(arguments: Way.allCases, ["gzip, chunked", "Deflate", "chunked, x-gzip"])
  func aTransferCodingThatWasNotAskedForIsRefused(way: Way, coding: String) async throws {
    let packed = try shell("gzip", input: Self.text)
    let server = try ScriptedServer { _, peer in
      peer.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: \(coding)\r\n\r\n")
      peer.writeChunk(packed.prefix(2000))
      peer.write("0\r\n\r\n")
      peer.close()
    }
    let error = try await failure { try await way.load(by: client(server.url)) }
    #expect(error.kind == .invalidResponse)
    #expect(error.description.contains("Transfer-Encoding"))
  }

  @Test func aZstdWindowOfOver8MiBIsRefused() async throws {
    let usual = try serving(try shell("cat | zstd -19", input: Self.text), as: "zstd")
    let wide = try serving(try shell("cat | zstd --long=24", input: Self.text), as: "zstd")
    if ContentCoding.zstd.isAvailable { #expect(try await client(usual.url).load(raw()) == Self.text) }
    try await expectFailure(.invalidResponse, raw(at: wide.url))
  }

  @Test(arguments: [true, false]) func theHeadersDescribeTheBodyThatTheCallerGets(decompresses: Bool)
    async throws
  {
    let packed = try shell("gzip", input: "plain".bytes)
    let server = try ScriptedServer { _, peer in peer.respond(200, ["Content-Encoding": "gzip"], body: packed)
    }
    let controller = client(server.url, TransferOptions(decompresses: decompresses))
    for headers in [
      try await controller.response(raw()).headers, try await controller.stream("").headers,
      try await controller.download("", to: Fixtures.newFolder() / "file").headers,
    ] {
      #expect(headers["Content-Encoding"] == (decompresses ? nil : "gzip"))
      #expect(headers["Content-Length"] == (decompresses ? nil : "\(packed.count)"))
    }
  }

  @Test func aDecodedResponsesLinkKeepsItsBytes() async throws {
    let packed = try shell("gzip", input: "[1]".bytes)
    let server = try ScriptedServer { request, peer in
      guard request.number == 1 else { return peer.respond(json: "[2]") }
      peer.write(
        "HTTP/1.1 200 OK\r\nLink: </".bytes + [0xE9] + ">; rel=next\r\nContent-Encoding: gzip\r\n".bytes)
      peer.write("Content-Length: \(packed.count)\r\n\r\n".bytes + packed)
    }
    _ = try await client(server.url).pages("", of: [Int].self).all()
    #expect(server.requests.last?.target == "/%E9")
  }
}
