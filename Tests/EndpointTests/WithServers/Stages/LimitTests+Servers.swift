import Endpoint
import ServerSupport
import TestSupport
import Testing

extension LimitTests {
  @Test func theBodyLimitIsExact() async throws {
    let (path, controller) = (try Fixtures.publish(Data(count: 1000)), client(RealServer.plain.url))
    #expect(try await controller.load(raw(path, .init(maxBodyBytes: 1000))).count == 1000)
    for prefix in ["", "gzip/"] {
      try await expectFailure(.tooLarge, raw(prefix + path, .init(maxBodyBytes: 999)), by: controller)
    }
    try await expectFailure(.invalidRequest, raw(path, .init(maxBodyBytes: -1)), by: controller)
  }

  @Test(arguments: [("gzip", "gzip -1"), ("gzip, gzip", "gzip -1 | gzip"), ("zstd", "zstd")])
  func aCompressionBombIsCountedInflated(coding: String, command: String) async throws {
    let bomb = try shell("head -c 200000000 /dev/zero | \(command)")
    let server = try ScriptedServer { _, peer in peer.respond(200, ["Content-Encoding": coding], body: bomb) }
    let growth = try await ThisProcess.peakGrowth {
      let isKnown = coding != "zstd" || LinkedLibcurl.hasZstd
      try await expectFailure(
        isKnown ? .tooLarge : .invalidResponse, raw(at: server.url, .init(maxBodyBytes: 5 << 20)))
    }
    #expect(growth < 32 || ThisProcess.isSanitized)
  }

  @Test(arguments: [false, true]) func aBodyCanBeTruncatedInstead(overHTTP2: Bool) async throws {
    let (endless, small) = (try Self.endless(), try ScriptedServer.json("12345"))
    let controller = client(nil, Fixtures.trusting.with { $0.truncateBodyAt = 5 })
    for limit in [5, 0] {
      let cut = try await controller.response(
        raw(at: overHTTP2 ? endless.secureURL : endless.url, .init(truncateBodyAt: limit)))
      #expect(cut.statusCode == 200 && cut.payload.count == limit && cut.isTruncated)
    }
    let whole = try await controller.response(raw(at: overHTTP2 ? small.secureURL : small.url))
    #expect(whole.payload.text == "12345" && !whole.isTruncated)
  }
}
