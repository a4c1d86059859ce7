import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RotationTests {
  let folder: URL
  let log = Shared<[LogEntry]>()
  let time = MovableTime()
  let controller: Controller

  init() throws {
    folder = try Fixtures.newFolder()
    let tls = TLSOptions(
      trust: .file((folder / "ca").path),
      identity: .files(certificate: (folder / "cert").path, key: (folder / "key").path))
    controller = Controller(
      defaultServerUrl: RealServer.secure.url,
      transport: time.transport(TransferOptions(tls: tls), log: log.append))
    try install(["ca": "ca.pem", "cert": "alice.pem", "key": "alice.key"])
  }

  func install(_ files: [String: String], in place: URL? = nil) throws {
    for (name, source) in files { try Fixtures.tlsText(source).bytes.write(to: (place ?? folder) / name) }
  }

  var warnings: [String] { log.value.filter { $0.level == .warning }.map(\.message) }

  @Test func aReplacedPairIsUsedWithinASecondUnderLoad() async throws {
    let first = try await controller.visit()
    try install(["cert": "bob.pem", "key": "bob.key"])
    let replaced = ContinuousClock.now
    let late = try await concurrently(4) { _ in
      while .now - replaced < .seconds(1) { _ = try await controller.visit() }
      return try await controller.visit()
    }
    #expect(
      first.client == "CN=alice"
        && late.allSatisfy { $0.client == "CN=bob" && $0.connection != first.connection })
  }

  @Test func aKubernetesSwapIsUsedByTheFirstRequestAfterASecond() async throws {
    for name in ["alice", "bob"] {
      try FileManager.default.createDirectory(at: folder / "..\(name)", withIntermediateDirectories: true)
      try install(["cert": "\(name).pem", "key": "\(name).key"], in: folder / "..\(name)")
    }
    try shell("cd \(folder.path); ln -s ..alice ..data; ln -sf ..data/cert ..data/key .")
    #expect(try await controller.visit().client == "CN=alice")
    try shell("cd \(folder.path); ln -s ..bob ..new; mv -T ..new ..data; rm -r ..alice")
    time.skip(1)
    #expect(try await controller.visit().client == "CN=bob" && warnings.isEmpty)
  }

  @Test func aReplacedAuthorityEndsTheOldTrust() async throws {
    _ = try await controller.visit()
    try install(["ca": "other-ca.pem"])
    time.skip(1)
    #expect(try await expectFailure(.tls, raw(), by: controller).tlsFailure == .untrusted)
    #expect(try await controller.response(raw(at: RealServer.otherAuthority.url)).statusCode == 204)
  }

  @Test func touchingAFileKeepsTheConnection() async throws {
    let first = try await controller.visit()
    try install(["cert": "alice.pem"])
    time.skip(1)
    #expect(try await controller.visit().connection == first.connection)
  }

  enum Damage: CaseIterable { case mismatched, halfWritten, emptyAuthority, missing }

  @Test(arguments: Damage.allCases) func aBadReplacementKeepsTheLastGoodAndSaysWhy(damage: Damage)
    async throws
  {
    _ = try await controller.visit()
    switch damage {
    case .mismatched: try install(["cert": "bob.pem"])
    case .halfWritten: try Fixtures.tlsText("bob.pem").bytes.prefix(300).write(to: folder / "cert")
    case .emptyAuthority: try Data().write(to: folder / "ca")
    case .missing: try FileManager.default.removeItem(at: folder / "key")
    }
    time.skip(1)
    #expect(
      try await concurrently(8) { _ in try await controller.visit().client }.allSatisfy { $0 == "CN=alice" })
    #expect(warnings.count == 1 && warnings.allSatisfy { $0.contains("last good") })
    try install(["ca": "ca.pem", "cert": "bob.pem", "key": "bob.key"])
    try await eventually { try await controller.visit().client == "CN=bob" }
  }

  @Test func aFileThatAppearsLaterIsPickedUpAtOnce() async throws {
    try FileManager.default.removeItem(at: folder / "key")
    try await expectFailure(.tls, raw(), by: controller)
    try install(["key": "alice.key"])
    #expect(try await controller.visit().client == "CN=alice")
  }
}
