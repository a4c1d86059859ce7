import Endpoint
import ServerSupport
import TestSupport
import Testing

extension AdviceTests {
  @Test func adviceOnTLS() async throws {
    let trusting = Fixtures.trusting
    func get(_ url: String, _ options: TransferOptions) async throws {
      try await api.get(RequestPath(url: url), options: options)
    }
    try await expect("add its authority to TLSOptions.trust") {
      try await get("\(RealServer.secure.url)/whoami", .init())
    }
    try await get("\(RealServer.secure.url)/whoami", trusting)
    try await expect("with connectTo") { try await get("\(RealServer.wrongHost.url)/whoami", trusting) }
    try await get(
      "https://elsewhere.test:\(RealServer.wrongHost.port)/whoami",
      trusting.with { $0.connection.connectTo = "127.0.0.1" })
    try await expect("check TLSOptions.identity") { try await get("\(RealServer.strictTLS13.url)", trusting) }
    try await get(
      "\(RealServer.strictTLS13.url)", trusting.with { $0.tls.identity = Fixtures.identity("alice") })
    try await expect("minimumVersion") {
      try await get("\(RealServer.tls12Only.url)/whoami", trusting.with { $0.tls.minimumVersion = .v1_3 })
    }
    try await get("\(RealServer.tls12Only.url)/whoami", trusting.with { $0.tls.minimumVersion = .v1_2 })
    let downgrading = try ScriptedServer.json(status: 302, headers: ["Location": "\(server.url)"])
    try await expect("Set allowsInsecureRedirects") { try await get("\(downgrading.tlsURL)", trusting) }
    try await get("\(downgrading.tlsURL)", trusting.with { $0.allowsInsecureRedirects = true })
  }

  @Test func adviceOnProxiesAndQueues() async throws {
    try await expect("Check its credentials") {
      try await api.get("", options: .init(proxy: .url(RealServer.proxy.url)))
    }
    try await api.get(
      "", options: .init(proxy: .url(RealServer.proxy.url, username: "agent", password: "sesame")))
    let policy = AddressPolicy.publicOnly.allowing(["127.0.0.1"])
    try await expect("Set proxy to .direct") {
      try await api.get("", options: .init(proxy: .url(RealServer.proxy.url), addressPolicy: policy))
    }
    try await api.get("", options: .init(proxy: .direct, addressPolicy: policy))
    func both(_ transport: CurlTransport) async throws {
      try await concurrently(2) { _ in
        try await Controller(defaultServerUrl: server.url, transport: transport).get("late") as Data
      }
    }
    let impatient = TransferOptions(timeouts: Timeouts(queue: .zero))
    try await expect("maxConnectionsPerHost") {
      try await both(CurlTransport(options: impatient, maxConnectionsPerHost: 1))
    }
    try await both(CurlTransport(options: impatient, maxConnectionsPerHost: 2))
    try await expect("Raise maxQueuedRequests") {
      try await both(CurlTransport(maxConnectionsPerHost: 1, maxQueuedRequests: 0))
    }
    try await both(CurlTransport(maxConnectionsPerHost: 1, maxQueuedRequests: 1))
  }
}
