import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CloseNotifyTests {
  static let versions: [TLSOptions.Version] = [.v1_2, .v1_3]

  func controller(_ version: TLSOptions.Version) -> Controller {
    client(RealServer.unframedTLS.url, Fixtures.onlyTrust.with { $0.tls.maximumVersion = version })
  }

  @Test(arguments: versions) func theAlertEndsABodyWithNoLength(version: TLSOptions.Version) async throws {
    let (controller, file) = (controller(version), try Fixtures.newFolder() / "file")
    #expect(try await controller.get("clean") == "body")
    try await controller.download("clean", to: file)
    #expect(file.contents?.text == "body")
    #expect(try await controller.upgrade("clean", to: "tcp").reduce(Data(), +).text == "body")
  }

  @Test(arguments: versions) func withoutItTheBodyIsCut(version: TLSOptions.Version) async throws {
    let (controller, file) = (controller(version), try Fixtures.newFolder() / "file")
    try "old".bytes.write(to: file)
    try await expectFailure(.interrupted, raw("cut"), by: controller)
    #expect(try await failure { try await controller.stream("cut").all() }.kind == .interrupted)
    #expect(try await failure { try await controller.download("cut", to: file) }.kind == .interrupted)
    #expect(file.contents?.text == "old")
  }

  @Test(arguments: versions) func soIsARawConnection(version: TLSOptions.Version) async throws {
    let connection = try await controller(version).upgrade("cut", to: "tcp")
    #expect(try await connection.receive()?.text == "body")
    #expect(try await failure { try await connection.receive() }.kind == .interrupted)
  }
}
