import Endpoint
import TestSupport
import TestTraits
import Testing

/// Threads and address space are part of the budget.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ThreadTests {
  @Test(arguments: [
    ("0::/system.slice/a.service\n", 40), ("9:name=systemd:/x\n8:pids:/a\n0::/\n", 30),
    ("0::/system.slice/b\n", 500),
    ("0::/not/mounted\n", 900), ("", 900), ("nonsense", 900),
  ])
  func theLowestLimitAboveTheProcessCounts(list: String, expected: Int) throws {
    let root = try Fixtures.newFolder()
    try shell(
      """
      cd \(root.path); mkdir -p system.slice/a.service system.slice/b pids/a; echo 900 >pids.max
      echo 500 >system.slice/pids.max; echo 40 >system.slice/a.service/pids.max; echo max >system.slice/b/pids.max
      echo 30 >pids/a/pids.max; cat >list
      """, input: list.bytes)
    #expect(ProcessLimit.taskLimit(ofCgroupsIn: root.path + "/list", under: root.path) == expected)
    #expect(ProcessLimit.taskLimit(ofCgroupsIn: "/missing", under: "/missing") == .max)
  }

  @Test(arguments: [false, true]) func sixtyFourDownloadsNeedFewThreads(limitsAddressSpace: Bool) async throws
  {
    let site = try FileServer(SeededRandom.bytes(2 << 20))
    site.state.update { $0.pace = 0.015 }
    await #expect(processExitsWith: .success) {
      [url = site.url as URL, isLimited = limitsAddressSpace as Bool] in
      if isLimited && !ThisProcess.isSanitized { ThisProcess.setLimit(RLIMIT_AS, to: 1_000_000_000) }
      let (api, folder, most) = (client(url), try Fixtures.newFolder(), Shared(0))
      let before = ThisProcess.status("Threads")
      let watcher = Alarm(after: .milliseconds(10), repeats: true) {
        most.update { $0 = max($0, ThisProcess.status("Threads")) }
      }
      try await concurrently(64) { try await api.load(FileDownloadEndpoint(destination: folder / "\($0)")) }
      watcher.cancel()
      #expect(folder.entries.count == 64)
      if isLimited && !ThisProcess.isSanitized { #expect(ThisProcess.status("VmPeak") < 850_000) }
      #expect(most.value - before <= 24 + ProcessInfo.processInfo.activeProcessorCount)
    }
  }
}
