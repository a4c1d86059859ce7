import Endpoint
import ServerSupport
import TestSupport
import Testing

extension RedirectTests {
  @Test(arguments: ["port", "host", "scheme"]) func onlyHarmlessHeadersReachAnotherOrigin(difference: String)
    async throws
  {
    let other = try ScriptedServer.json()
    let server = try ScriptedServer { request, peer in
      let location = [
        "port": "\(other.url)", "scheme": "\(other.secureURL)",
        "host": "//localhost:\(request.query("port") ?? "")/end",
      ]
      peer.respond(request.target == "/end" ? 200 : 302, ["Location": location[difference] ?? ""])
    }
    let headers = [
      "X-Api-Key": "k", "Cookie": "c", "Range": "bytes=0-", "Accept-Language": "fi", "Host": "vanity.test",
    ]
    try await client(server.url, Fixtures.trusting).load(
      Endpoint<Data>(queryParams: ["port": "\(server.port)"], headers: headers, username: "u", password: "p"))
    let arrived = try #require(other.requests.first ?? server.requests.dropFirst().first).headers
    #expect(
      ["X-Api-Key", "Cookie", "Authorization"].allSatisfy { arrived[$0] == nil }
        && arrived["Host"] != "vanity.test")
    #expect(
      arrived["Range"] == "bytes=0-" && arrived["Accept-Language"] == "fi"
        && arrived["Accept"] == "application/json")
  }

  @Test func httpsToHTTPNeedsPermission() async throws {
    let plain = try ScriptedServer.json()
    let url = URL(string: "\(RealServer.secure.url)/redirect?to=\(plain.url)/")
    let controller = client(url, Fixtures.trusting)
    #expect(
      try await expectFailure(.redirect, raw(), by: controller).description.contains(
        "allowsInsecureRedirects"))
    #expect(plain.connectionCount == 0)
    try await controller.load(raw(.init(allowsInsecureRedirects: true)))
    #expect(plain.requests.count == 1)
  }
}
