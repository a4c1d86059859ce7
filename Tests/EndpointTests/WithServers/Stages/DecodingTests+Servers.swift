import Endpoint
import EndpointChecksums
import FuzzTargets
import ServerSupport
import TestSupport
import Testing

extension DecodingTests {
  static let packers: [ContentCoding: String] = [
    .gzip: "gzip -n", .brotli: "brotli -q 4", .zstd: "zstd", .deflate: "gzip -n | tail -c +11 | head -c -8",
  ]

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
}
