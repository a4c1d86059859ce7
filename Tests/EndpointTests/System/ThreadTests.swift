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
}
