import Endpoint
import TestSupport
import Testing

/// Downloads where the kernel or the file system tells less than usual.
extension NamespaceTests {
  @Test func theUmaskHoldsWhereProcDoesNotShowIt() async throws {
    let (server, file) = (try ScriptedServer.json(), try Fixtures.newFolder() / "file")
    let status = "/proc/\(getpid())/status"
    try shell("mount --bind /dev/null \(status)")
    let old = umask(0o077)
    defer {
      umask(old)
      _ = try? shell("umount \(status)")
    }
    try await client(server.url).download("", to: file)
    #expect(file.permissions == 0o600)
  }
}
