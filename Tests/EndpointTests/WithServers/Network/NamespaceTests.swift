import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Failures that need a network to break. scripts/test runs these in a private namespace.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct NamespaceTests {
  let network: TestNetwork

  init() throws { network = try TestNetwork() }

  func url(_ host: String, _ port: Int = 80) -> URL? { URL(string: "http://\(host):\(port)") }
  func within(_ timeouts: Timeouts) -> TransferOptions { TransferOptions(timeouts: timeouts) }

  @Test func withNoInterfaceOnlyLoopbackWorks() async throws {
    try network.unplug()
    let error = try await expectFailure(.unreachable, raw(at: url("10.77.0.2")))
    #expect(
      error.curlCode == 7 && !error.requestWasSent && error.description.contains("No network interface"))
    #expect(try await expectFailure(.unreachable, raw(at: url("api.test"))).curlCode == 6)
    let local = try ScriptedServer.json("1")
    #expect(try await client(local.url).load(raw()).text == "1")
    try await expectFailure(.notResponding, raw(at: try ScriptedServer.deadURL()))
    try await expectFailure(.notResponding, raw(at: url("api.test"), .init(unixSocket: "/run/none.sock")))
  }

  @Test func aProxyIsJudgedInPlaceOfTheServer() async throws {
    try await expectFailure(
      .unreachable, raw(at: url("127.0.0.1"), .init(proxy: .url(try #require(url("10.78.0.1"))))))
    try network.unplug()
    try await expectFailure(
      .notResponding, raw(at: url("10.77.0.2"), .init(proxy: .url(try ScriptedServer.deadURL()))))
  }

  @Test func aLookupWithoutAThreadFailsOneLoad() async throws {
    let server = try network.farServer { _, peer in peer.respond() }
    await #expect(processExitsWith: .success) { [url = url("far.test", server.port) as URL?] in
      let controller = client(url)
      _ = try? await controller.load(raw(at: ScriptedServer.deadURL()))
      ThisProcess.warmDispatchThreads()
      try ThisProcess.whileNoThreadCanStart {
        controller.load(raw(), synchronous: true) { result in
          #expect(throws: TransportError.self) { try result.get() }
          #expect("\(result)".contains("cannot start a thread"))
        }
      }
      try await controller.load(raw())
    }
  }

  @Test func aDestinationThatCannotBeReplacedIsRefusedBeforeTheTransfer() async throws {
    let server = try ScriptedServer.json()
    let folder = try Fixtures.newFolder()
    try shell(
      "cd \(folder.path); touch a 'b c'; mount --bind a 'b c'; mkdir ro; mount -t tmpfs -o ro none ro; ln -s 'b c' link"
    )
    defer { _ = try? shell("cd \(folder.path); umount 'b c' ro") }
    for (name, cause) in [("b c", "b c, which is a mount point"), ("ro/new/f", "Read-only")] {
      let error = try await expectFailure(
        .file, FileDownloadEndpoint(destination: folder / name, serverUrl: server.url))
      #expect(error.description.contains(cause))
    }
    #expect(server.connectionCount == 0)
    #expect(
      ["a", "b c"].map { DownloadPaths(destination: (folder / $0).path).isListedAsMount } == [false, true])
    try await client(server.url).download("", to: folder / "link")
  }

  @Test func noRoute() async throws {
    for host in ["10.78.0.1", "[fd78::1]"] {
      #expect(try await expectFailure(.unreachable, raw(at: url(host))).description.contains("no route"))
    }
  }

  @Test func aLinkLocalAddressWithADefaultRouteIsANetwork() async throws {
    try shell("ip addr flush dev here; ip addr add 169.254.77.1/24 dev here")
    try await expectFailure(.unreachable, raw(at: url("nxdomain.test")))
    try shell(
      """
      ip -n far addr add 169.254.77.2/24 dev there
      ip route add default via 169.254.77.2
      """)
    try await expectFailure(.notResponding, raw(at: url("10.77.0.2", 1)))
    try await expectFailure(.notResponding, raw(at: url("nxdomain.test")))
  }

  @Test func aLinkWithoutCarrier() async throws {
    try shell("ip -n far link set there down")
    try await eventually { try shell("ip link show here").text.contains("state UP") == false }
    try await expectFailure(
      .unreachable, raw(at: url("10.77.0.2"), within(Timeouts(connect: .milliseconds(300)))))
  }

  @Test func anInterfaceRemovedMidBody() async throws {
    let server = try network.farServer { _, peer in
      peer.writeHead(length: 10)
      peer.write("half")
      peer.pause(0.05)
      _ = try? shell("ip -n far link del there")
      peer.hang()
    }
    #expect(
      try await expectFailure(.unreachable, raw(at: server.url, within(Timeouts(idle: .milliseconds(800)))))
        .timeout == .idle)
  }

  @Test(arguments: ["nxdomain.test", "servfail.test", "silent.test"]) func dnsFailuresWithANetwork(
    name: String
  ) async throws {
    let error = try await expectFailure(
      .notResponding, raw(at: url(name), within(Timeouts(resolve: .milliseconds(300)))))
    #expect(
      name == "silent.test"
        ? error.timeout == .resolve : error.curlCode == 6 && error.description.contains("resolve \(name)"))
    try await expectFailure(
      .notResponding,
      raw(
        at: url("10.77.0.2"),
        .init(timeouts: Timeouts(resolve: .milliseconds(300)), proxy: .url(try #require(url(name))))))
  }

  @Test func aDeadNeighbourOrGateway() async throws {
    try shell("ip route add 10.79.0.0/24 via 10.77.0.9")
    for host in ["10.77.0.9", "10.79.0.1"] {
      try await expectFailure(
        .notResponding, raw(at: url(host), within(Timeouts(connect: .milliseconds(300)))))
    }
  }

  @Test func aDroppedSYN() async throws {
    try network.dropPackets(to: "10.77.0.2")
    let error = try await expectFailure(
      .notResponding, raw(at: url("10.77.0.2"), method: .post, within(Timeouts(connect: .milliseconds(200)))))
    #expect(error.timeout == .connect && !error.requestWasSent)
  }

  @Test func oneFamilyWithoutARouteIsNotUnreachable() async throws {
    let silent = try network.farServer { _, peer in peer.hang() }
    try await expectFailure(.notResponding, raw(at: url("dual.test", 1)))
    #expect(
      try await expectFailure(
        .notResponding,
        raw(at: url("dual.test", silent.port), within(Timeouts(firstByte: .milliseconds(200))))
      ).timeout == .firstByte)
  }

  @Test func theSecondAddressIsTriedWhenTheFirstDropsSYNs() async throws {
    let server = try network.farServer(address: "10.77.0.3") { _, peer in peer.respond() }
    try network.dropPackets(to: "10.77.0.2")
    let response = try await client(
      url("pair.test", server.port), within(Timeouts(connect: .milliseconds(1500)))
    ).response(raw())
    #expect(response.metrics.peerAddress == "10.77.0.3" && response.metrics.connect > .milliseconds(100))
  }

  @Test(arguments: [false, true]) func aGoodAddressIsFoundBehindFiveThatDropSYNs(isWarm: Bool) async throws {
    try shell("for last in 11 12 13 14 15 200; do ip -n far addr add 10.77.0.$last/24 dev there; done")
    let server = try network.farServer(address: "10.77.0.200") { _, peer in
      peer.respond(200, ["Connection": "close"])
    }
    try network.dropPackets(to: "10.77.0.11-10.77.0.15")
    let controller = client(url("six.test", server.port), within(Timeouts(connect: .seconds(2))))
    if isWarm { try await controller.load(raw()) }
    #expect(try await controller.response(raw()).metrics.peerAddress == "10.77.0.200")
  }

  @Test func manyRequestsShareOneLookup() async throws {
    let server = try network.farServer { _, peer in peer.respond() }
    let controller = client(url("slow.test", server.port), .init(connection: .init(family: .ipv4)))
    // Some start together, and some while the lookup is under way.
    let metrics = try await concurrently(50) { index in
      try await pause(Double(index % 5) * 0.01)
      return try await controller.response(raw()).metrics
    }
    try await controller.load(raw(.init(timeouts: Timeouts(resolve: .milliseconds(1)))))
    #expect(network.questions == ["slow.test"] && metrics.contains { $0.resolve > .milliseconds(200) })
  }

  @Test(arguments: [false, true]) func aHungLookupDelaysNoOtherRequestAndNoShutdown(throughSOCKS: Bool)
    async throws
  {
    let server = try network.farServer { _, peer in peer.respond() }
    let socks = try ScriptedServer.raw { peer, _ in
      _ = peer.readSome()
      peer.write(Data([5, 0]))
      peer.hang()
    }
    let transport = CurlTransport()
    let controller = Controller(transport: transport)
    let options = TransferOptions(
      proxy: throughSOCKS ? .url(try #require(URL(string: "socks5://127.0.0.1:\(socks.port)"))) : nil)
    let hung = (0..<2).map { _ in
      Task { try await failure { try await controller.load(raw(at: url("silent.test"), options)) }.kind }
    }
    try await eventually { network.questions.contains("silent.test") }
    // The lookup lasts a minute, so a wait for it would pass these limits.
    let start = ContinuousClock.now
    hung[0].cancel()
    #expect(try await hung[0].value == .cancelled)
    try await controller.load(raw(at: url("far.test", server.port)))
    await transport.shutdown(gracePeriod: .zero)
    #expect(try await hung[1].value == .shutDown && .now - start < .seconds(20))
  }

  @Test(arguments: ["127.0.0.1", "local.test"]) func aSOCKSProxyIsToldTheAddressThatWeLookedUp(proxy: String)
    async throws
  {
    let told = Shared<[Data]>()
    let socks = try ScriptedServer.raw { peer, _ in
      _ = peer.readSome()
      peer.write(Data([5, 0]))
      guard let connect = peer.read(10) else { return }
      told.append(connect[4..<8])
      peer.write(Data([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
      while peer.readHead() != nil { peer.respond() }
    }
    let controller = client(
      url("slow.test"),
      .init(
        proxy: .url(try #require(URL(string: "socks5://\(proxy):\(socks.port)"))),
        connection: .init(family: .ipv4)))
    try await concurrently(20) { _ in try await controller.load(raw()) }
    #expect(Set(told.value) == [Data([10, 77, 0, 2])])
    #expect(network.questions.filter { $0 == "slow.test" }.count == 1)
    #expect(
      try await expectFailure(.notResponding, raw(at: url("nxdomain.test")), by: controller).curlCode == 6)
  }

  @Test(arguments: ["api.localhost", "localhost."]) func aNameUnderLocalhostIsNeverAskedOfDNS(name: String)
    async throws
  {
    let server = try ScriptedServer.json("1")
    #expect(try await client(url(name, server.port)).load(raw()).text == "1")
    #expect(network.questions.isEmpty)
  }

  @Test func aLookupWithoutDescriptorsIsAShortage() async {
    await #expect(processExitsWith: .success) {
      let controller = client()
      _ = try? await controller.load(raw(at: URL(string: "http://nxdomain.test")))
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 100)
      while dup(0) >= 0 {}
      try await expectFailure(.resources, raw(at: URL(string: "http://far.test")), by: controller)
    }
  }

  @Test func thePolicyJudgesWhatANameResolvesTo() async throws {
    let server = try network.farServer { _, peer in peer.respond() }
    try await expectFailure(
      .blocked, raw(at: url("far.test", server.port), .init(addressPolicy: .publicOnly)))
    #expect(server.connectionCount == 0)
  }

  @Test func theEnvironmentsProxyServesRemoteHostsOnly() async throws {
    let (proxy, local, far) = (
      try ScriptedServer.json("\"proxy\""), try ScriptedServer.json("\"local\""),
      try network.farServer { _, peer in peer.respond(json: "\"far\"") }
    )
    setenv("HTTP_PROXY", "user:p%40ss@127.0.0.1:\(proxy.port)", 1)
    setenv("no_proxy", "10.77.0.0/24, .direct.test", 1)
    defer { for name in ["HTTP_PROXY", "no_proxy"] { unsetenv(name) } }
    let controller = client()
    func answer(_ url: URL?, _ proxy: ProxyOptions? = nil) async throws -> String {
      try await controller.load(CodableEndpoint<String>(serverUrl: url, options: .init(proxy: proxy)))
    }
    #expect(
      try await [answer(url("far.test", far.port)), answer(local.url), answer(far.url)] == [
        "proxy", "local", "far",
      ])
    #expect(
      try await [answer(url("far.test", far.port), .direct), answer(far.url, .url(proxy.url))] == [
        "far", "proxy",
      ])
    #expect(
      proxy.requests[0].target == "http://far.test:\(far.port)/"
        && proxy.requests[0].headers["Proxy-Authorization"] == "Basic dXNlcjpwQHNz")
    try await expectFailure(
      .blocked, raw(at: url("far.test"), .init(addressPolicy: .publicOnly)), by: controller)
  }

  @Test func keepAliveEndsAQuietStreamWhosePeerHasDied() async throws {
    try shell("echo 1 >/proc/sys/net/ipv4/tcp_keepalive_probes")
    let server = try network.farServer { _, peer in
      peer.writeHead()
      peer.hang()
    }
    let options = TransferOptions(
      timeouts: Timeouts(idle: Timeouts.never), connection: .init(keepAlive: .seconds(1)))
    let stream = try await client(server.url, options).stream(raw())
    try network.dropPackets(to: "10.77.0.2")
    #expect(try await failure { try await stream.all() }.kind == .interrupted)
  }

  @Test(arguments: ["size=1m", "ro"]) func aFullOrReadOnlyDiskKeepsTheOldFile(option: String) async throws {
    let folder = try Fixtures.newFolder()
    try shell(
      "mount -t tmpfs none \(folder.path); printf old >\(folder.path)/f; mount -o remount,\(option) \(folder.path)"
    )
    defer { _ = try? shell("umount -l \(folder.path)") }
    let server = try ScriptedServer { _, peer in
      peer.respond(200, ["ETag": "\"1\""], body: Data(count: 3 << 20))
    }
    let error = try await expectFailure(
      .file, FileDownloadEndpoint(destination: folder / "f", serverUrl: server.url))
    #expect(error.description.contains(option == "ro" ? "Read-only" : "No space"))
    #expect(folder.entries == ["f"] && (folder / "f").contents?.text == "old")
  }
}
