import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct QuantityTests {
  @Test(
    arguments: [
      ("2s", 2), ("500 ms", 0.5), ("1.5m", 90), ("1h30m", 5400), ("1H 30M", 5400), ("2 Seconds", 2),
      ("1 min", 60),
      (".25s", 0.25), ("PT30S", 30), ("1d", 86400), ("250µs", 0.00025), ("0", 0), ("+3s", 3), ("1_000ms", 1),
      ("2\u{A0}s", 2),
      ("Never", 3_155_760_000), ("9999999999999999999d", 3_155_760_000),
    ] as [(String, Double)])
  func durationsAreReadAsPeopleTypeThem(text: String, seconds: Double) throws {
    #expect(try Quantity.duration(text) == .seconds(seconds))
  }

  @Test(arguments: [
    ("5", "no unit"), ("1h30", "no unit"), ("1,5s", "ambiguous"), ("-1s", "negative"),
    ("2 weeks", "unknown unit"),
    ("1e3s", "unknown unit"), ("nan", "not a number"), ("1.2.3s", "not a number"),
    ("00:00:30", "not a number"), ("٣s", "not a number"),
  ])
  func anUnclearDurationSaysWhy(text: String, cause: String) {
    #expect(
      #expect(throws: UnusableValue.self) { try Quantity.duration(text) }?.message.contains(cause) == true)
  }

  @Test(arguments: [
    ("4096", 4096), ("64MiB", 64 << 20), ("64 mib", 64 << 20), ("64Mi", 64 << 20), ("1.5GB", 1_500_000_000),
    ("500kB", 500_000), ("12 bytes", 12), ("0.5KiB", 512), ("9223372036854775807", Int.max),
  ])
  func sizesAreReadAsPeopleTypeThem(text: String, count: Int) throws {
    #expect(try Quantity.byteCount(text) == count)
  }

  @Test(arguments: [
    ("64M", "ambiguous"), ("1,000", "ambiguous"), ("1 000", "not one size"), ("9999999TiB", "too large"),
    ("5s", "unknown unit"),
  ])
  func anUnclearSizeSaysWhy(text: String, cause: String) {
    #expect(
      #expect(throws: UnusableValue.self) { try Quantity.byteCount(text) }?.message.contains(cause) == true)
  }

  @Test func whatIsPrintedReadsBack() throws {
    var random = SeededRandom(seed: 14)
    for _ in 0..<2000 {
      let duration = Duration.nanoseconds(
        random.int(0..<30000) * random.pick([1, 1000, 1_000_000, 1_000_000_000, 3_600_000_000_000]))
      #expect(try Quantity.duration(Quantity.text(of: duration)) == duration)
      let count = random.int(0..<5000) << random.int(0..<50)
      #expect(try Quantity.byteCount(Quantity.text(ofBytes: count)) == count)
    }
  }
}
