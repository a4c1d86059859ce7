import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCore

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StoredFormTests {
  @Test func aRecordRoundTripsAndAnyDamageIsNoticed() async throws {
    var random = SeededRandom(seed: 12)
    for _ in 0..<20 {
      let response = TransportResponse(
        statusCode: 200, headers: ["ETag": "\"\(random.awkwardText())\"", "Content-Length": "9000"])
      let source = try await DownloadSource("http://h/?" + random.awkwardText())
      var record = try #require(ResumeRecord(response, from: source))
      record.bytes = Int64(random.int(1..<9001))
      let stored = record.stored
      #expect(
        ResumeRecord(stored: stored) == record
          && ResumeRecord(stored: stored + "tail of a longer one".bytes) == record)
      for index in stored.indices {
        var damaged = stored
        damaged[index] ^= 1 << random.int(0..<8)
        #expect(ResumeRecord(stored: damaged) == nil && ResumeRecord(stored: stored.prefix(index)) == nil)
      }
      for version in [2, 3] {
        record.version = version
        #expect(ResumeRecord(stored: record.stored) == nil)
      }
      record.length = 100
      for (claimed, isValid) in [
        ([0..<1, 2..<100], true), ([0..<5, 4..<9], false), ([0..<1, 2..<101], false), ([2..<9], false),
      ] as [([Range<Int64>], Bool)] {
        record.claimed = claimed
        #expect(ResumeRecord(stored: record.stored)?.claimed == (isValid ? claimed : nil))
      }
    }
  }
}
