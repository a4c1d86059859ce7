import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AddressPolicyTests {
  @Test func thePresetKnowsReservedAddressesInEveryForm() {
    let reserved = [
      "0.0.0.0", "10.1.2.3", "100.64.0.1", "127.0.0.1", "169.254.1.1", "172.31.255.255", "192.168.0.1",
      "198.19.0.1", "224.0.0.1",
      "255.255.255.255", "::", "::1", "::ffff:10.0.0.1", "::ffff:7f00:1", "::127.0.0.1", "64:ff9b::a00:1",
      "2002:7f00:1::", "2001::1",
      "fc00::1", "fe80::1", "ff02::1", "2001:db8::1", "nonsense", "168.63.129.16", "::ffff:168.63.129.16",
      "64:ff9b::a83f:8110",
    ]
    #expect(reserved.filter(AddressPolicy.publicOnly.allows) == [])
    let open = [
      "11.0.0.1", "172.32.0.1", "100.128.0.1", "223.255.255.255", "::ffff:11.0.0.1", "64:ff9b::b00:1",
      "2600::1", "168.63.129.17",
    ]
    #expect(open.filter(AddressPolicy.publicOnly.allows) == open)
  }

  @Test func laterRulesWin() {
    let policy = AddressPolicy.publicOnly.allowing(["10.0.0.0/8"]).denying(["10.9.0.0/16", "11.0.0.1"])
    #expect(
      ["10.1.0.1", "10.9.0.1", "11.0.0.1", "::ffff:10.9.0.1", "11.0.0.2"].map(policy.allows) == [
        true, false, false, false, true,
      ])
    #expect(
      !AddressPolicy.only(["::/0"]).allows("10.0.0.1")
        && !AddressPolicy.any.denying(["127.0.0.0/8"]).allows("0.0.0.0"))
  }

  @Test func rangesAgreeWithArithmetic() {
    var random = SeededRandom(seed: 3)
    func text(_ bits: Int) -> String { [24, 16, 8, 0].map { "\(bits >> $0 & 255)" }.joined(separator: ".") }
    for _ in 0..<2000 {
      let (base, length) = (random.int(1 << 24..<1 << 32), random.int(0..<33))
      let probe = base ^ 1 << random.int(0..<32)
      #expect(
        AddressPolicy.only(["\(text(base))/\(length)"]).allows(text(probe))
          == (base >> (32 - length) == probe >> (32 - length)))
    }
  }

  @Test(arguments: [
    "127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1", "0.0.0.0", "alias.test",
  ])
  func loopbackIsBlockedInEverySpelling(host: String) async throws {
    let server = try ScriptedServer.json()
    let options = TransferOptions(
      connection: .init(addresses: ["alias.test": ["127.0.0.1"]]), addressPolicy: .publicOnly)
    let error = try await expectFailure(
      .blocked, raw(at: URL(string: "http://\(host):\(server.port)"), options))
    #expect(!error.requestWasSent && server.connectionCount == 0)
  }

  @Test func redirectsAndPooledConnectionsAreJudged() async throws {
    let inner = try ScriptedServer.json()
    let outer = try ScriptedServer(address: "127.0.0.2") { _, peer in
      peer.respond(302, ["Location": "\(inner.url)"])
    }
    let (controller, guarded) = (client(), TransferOptions(addressPolicy: .only(["127.0.0.2"])))
    try await controller.load(raw(at: inner.url))
    try await expectFailure(.blocked, raw(at: inner.url, guarded), by: controller)
    try await expectFailure(.blocked, raw(at: outer.url, guarded), by: controller)
    #expect(inner.requests.count == 1 && outer.requests.count == 1)
    let mixed = guarded.with {
      ($0.connection.addresses, $0.followsRedirects) = (["mixed.test": ["127.0.0.1", "127.0.0.2"]], false)
    }
    #expect(
      try await failure(as: Rejected.self) {
        try await controller.load(raw(at: URL(string: "http://mixed.test:\(outer.port)"), mixed))
      }.statusCode == 302)
  }
}
