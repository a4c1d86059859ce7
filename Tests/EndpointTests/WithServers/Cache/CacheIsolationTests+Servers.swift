import Endpoint
import ServerSupport
import TestSupport
import Testing

extension CacheIsolationTests {
  @Test(arguments: CachedServer.Store.allCases) func eachAskerHasEntriesOfItsOwn(store: CachedServer.Store)
    async throws
  {
    let site = try CachedServer(store)
    let (api, url) = (site.client(Fixtures.trusting), "\(site.server.tlsURL)")
    let pin = try shell(
      "openssl pkey -pubout -outform der -in \(Fixtures.tls("server.key")) | openssl dgst -sha256 -binary"
    ).base64EncodedString()
    let options: [TransferOptions] = [
      .init(), .init(tls: .init(identity: Fixtures.identity("alice"))),
      .init(tls: .init(identity: Fixtures.identity("bob"))),
      .init(tls: .init(trust: .dangerouslyAcceptAnyCertificate)),
      .init(tls: .init(trust: .systemPlus(.file(Fixtures.tls("ca.pem"))))),
      .init(tls: .init(pins: [pin])), .init(unixSocket: Fixtures.folder + "/scripted.sock"),
      .init(connection: .init(connectTo: "127.0.0.1")),
      .init(connection: .init(addresses: [site.server.tlsURL.host!: ["127.0.0.1"]])),
      .init(addressPolicy: .only(["127.0.0.0/8"])), TransferOptions().with { $0.cache.partition = "a" },
      TransferOptions().with { $0.cache.partition = "b" },
    ]
    let headers = [
      ["Authorization": "Bearer a"], ["Authorization": "Bearer b"], ["Cookie": "s=1"], ["X-Api-Key": "1"],
      ["Impersonate-User": "bob"],
    ]
    for outcome in ["miss", "fresh"] {
      var answers: [String] = []
      for choice in options { answers.append(try await api.ask(url, options: choice)) }
      for choice in headers { answers.append(try await api.ask(url, choice)) }
      answers.append(try await api.ask(url.replacing("//", with: "//u:p@")))
      #expect(answers == answers.indices.map { "\($0 + 1) \(outcome)" })
    }
    try await expectFailure(
      .blocked, raw(at: site.server.tlsURL, TransferOptions(addressPolicy: .publicOnly)), by: api)
  }

  @Test func aProxyCountsWithItsPasswordWhereverItIsNamed() async throws {
    let site = try CachedServer(.folder)
    func via(_ password: String) -> TransferOptions {
      TransferOptions(proxy: .url(RealServer.proxy.url, username: "agent", password: password))
    }
    #expect(try await site.client(via("sesame")).ask() == "1 miss")
    #expect((try? await site.client(via("wrong")).ask()) == nil)
    await #expect(processExitsWith: .success) {
      [proxy = site.server.url as URL, folder = site.folder as URL] in
      for (user, expected) in [("a", "2 miss"), ("b", "3 miss"), ("a", "2 fresh")] {
        setenv("http_proxy", "\(proxy)".replacing("//", with: "//\(user):p@"), 1)
        let api = try EndpointClient(
          baseURL: "http://config.test",
          transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 20)))
        #expect(try await api.ask() == expected)
      }
    }
    withExtendedLifetime(site) {}
  }

  @Test func aCertificateCountsByItsContents() async throws {
    let (site, folder, time) = (try CachedServer(), try Fixtures.newFolder(), MovableTime())
    let options = Fixtures.trusting.with {
      $0.tls.identity = .files(certificate: "\(folder.path)/id", key: "\(folder.path)/id")
    }
    let api = Controller(
      defaultServerUrl: site.server.tlsURL, transport: time.transport(options, cache: site.cache))
    for (name, expected) in [
      ("alice", "1 miss"), ("alice", "1 fresh"), ("bob", "2 passed"), ("bob", "3 miss"), ("bob", "3 fresh"),
    ] {
      try (Fixtures.tlsText("\(name).pem") + Fixtures.tlsText("\(name).key")).bytes.write(to: folder / "id")
      time.skip(3)
      #expect(try await api.ask() == expected)
    }
  }
}
