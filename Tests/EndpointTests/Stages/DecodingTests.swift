import Endpoint
import EndpointChecksums
import FuzzTargets
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct DecodingTests {
  static let text = (0..<30_000).map { "line \($0 * 7919 % 10_007)\n" }.joined().bytes

  func serving(_ body: Data, as coding: String, status: Int = 200) throws -> ScriptedServer {
    try ScriptedServer { _, peer in peer.respond(status, ["Content-Encoding": coding], body: body) }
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
