import Endpoint
import TestSupport
import TestTraits
import Testing

/// No entry is served to another asker.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CacheIsolationTests {
  @Test func theJarsCookiesCount() async throws {
    let site = try CachedServer()
    let engine = CurlTransport(options: TransferOptions(keepsCookies: true), cache: site.cache)
    let api = Controller(defaultServerUrl: site.server.url, transport: engine)
    for (user, expected) in [("a", "1 miss"), ("b", "2 miss"), ("a", "1 fresh")] {
      try engine.setCookie(.init(name: "user", value: user, domain: "127.0.0.1"))
      #expect(try await api.ask() == expected)
    }
  }

  @Test func aPartitionStandsForATokenAndHeadersThatOnlyCountRequestsAreIgnored() async throws {
    var site = try CachedServer(.memory, ["Cache-Control": "max-age=60", "Vary": "Authorization"])
    site.cache.ignoredHeaders = ["X-Job"]
    let api = site.client(TransferOptions().with { $0.cache.partition = "me" })
    for (value, expected) in [("1", "1 miss"), ("2", "1 fresh")] {
      #expect(
        try await api.ask(
          "", ["Authorization": value, "X-Vault-Token": value, "X-Request-ID": value, "x-job": value])
          == expected)
    }
    #expect(try await api.ask("", ["X-Tenant": "other"]) == "2 miss")
  }

  @Test func credentialsOfAHopsDecoratorCount() async throws {
    let site = try CachedServer()
    let engine = CurlTransport(cache: site.cache)
    for (key, expected) in [("a", "1 miss"), ("b", "2 miss"), ("a", "1 fresh")] {
      let keyed = engine.decoratingHops {
        Decorating($0) { request, base in
          var request = request
          request.headers["X-Sesame"] = key
          return try await base.send(request)
        }
      }
      #expect(try await Controller(defaultServerUrl: site.server.url, transport: keyed).ask() == expected)
    }
  }
}
