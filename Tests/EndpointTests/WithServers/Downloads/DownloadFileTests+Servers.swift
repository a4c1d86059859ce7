import Endpoint
import ServerSupport
import TestSupport
import Testing

extension DownloadFileTests {
  @Test func aFileOfUnknownOriginIsFetched() async throws {
    let url = RealServer.plain.url / (try Fixtures.publish(body))
    try "other".bytes.write(to: file)
    try shell("touch -r \(Fixtures.served(url.lastPathComponent).path) \(file.path)")
    #expect(try await fetchIfChanged(url) == 200)
    #expect(file.contents == body)
  }

  @Test(arguments: 0..<2) func aShortageNeverDeletesAPartialFile(spare: Int) async throws {
    try await interrupt()
    await #expect(processExitsWith: .success) {
      [spare = spare as Int, file = file as URL, url = files.url as URL] in
      let controller = client(url)
      _ = try await controller.visit(at: RealServer.plain.url)
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 100)
      var hoard = Array(sequence(state: ()) { _ in Optional(dup(0)).flatMap { $0 >= 0 ? $0 : nil } })
      for _ in 0..<spare { close(hoard.removeLast()) }
      try await expectFailure(.resources, FileDownloadEndpoint(destination: file), by: controller)
    }
    #expect(try await client(files.url).load(FileDownloadEndpoint(destination: file)).contents == body)
    #expect(files.starts.dropFirst().allSatisfy { $0 == 1000 })
  }
}
