import Endpoint
import ServerSupport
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

  @Test func withoutAttributesOnlyTheSameURLIsUnchanged() async throws {
    let folder = try Fixtures.newFolder()
    try shell("mount -t ramfs none \(folder.path)")
    defer { _ = try? shell("umount -l \(folder.path)") }
    let server = try ScriptedServer { request, peer in
      guard request.headers["If-Modified-Since"] == nil else { return peer.respond(304) }
      peer.respond(200, ["Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"], body: request.target.bytes)
    }
    let (api, file) = (client(server.url), folder / "file")
    for (name, status) in [("a", 200), ("a", 304), ("b", 200), ("b", 304)] {
      let response = try await api.download(
        "\(name)", to: file, download: DownloadOptions(onlyIfChanged: true))
      #expect(response.statusCode == status)
      #expect(file.contents?.text == "/" + name)
    }
    #expect(folder.entries == ["file"])
  }
}
