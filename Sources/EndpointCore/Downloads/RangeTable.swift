/// Which bytes of a file are still owed, and which reader is to bring each. It reads no clock itself.
///
/// 1. What is owed is cut into about as many parts as there are connections.
/// 2. A reader that comes to the end of its part goes on into the next, unless bytes already flow there. So the first
///    answer alone completes the file, if no range is granted.
/// 3. A new reader gets a part that has none. Otherwise it gets all of one that is silent, or enough of a slow one
///    for both to end together.
/// 4. While no ranges are granted, each reader skips what is written, and takes the part of one that it overtakes.
/// 5. Under a rate cap no slow part is split, and no range reads what the first answer will have to pass too.
package struct RangeTable {
  package typealias Reader = Int

  /// What a reader is to do with its next bytes.
  package struct Claim {
    package let count: Int
    /// Whether to write them. Otherwise they are skipped.
    package let isOwed: Bool
  }

  private struct Part {
    typealias Mark = (position: Int64, time: Nanoseconds)

    /// The bytes from here to `next` are being written.
    var start: Int64
    var next: Int64
    var end: Int64
    var reader: Reader?
    var lastActivity: Nanoseconds = 0
    /// The older is up to two seconds back. Nil until bytes flow.
    var marks: (older: Mark, newer: Mark)?

    init(_ range: Range<Int64>) {
      (start, next, end) = (range.lowerBound, range.lowerBound, range.upperBound)
    }

    func rate(at now: Nanoseconds) -> Double? {
      marks.map { Double(next - $0.older.position) / max((now - $0.older.time).inSeconds, 1e-6) }
    }
  }

  private static let leastGain: Nanoseconds = .second / 10
  private static let leastSilence: Nanoseconds = .second / 2

  private let length: Int64
  private let hasRateCap: Bool
  private var isFirstReaderOpen: Bool = true
  private var parts: [Part] = []
  /// That of the last part that was completed.
  private var usualRate: Double = 0
  /// How long the last request took to be answered.
  package var setupTime: Nanoseconds = 0

  /// Reader 0 has the first part. `written` is in order.
  package init(
    length: Int64, written: [Range<Int64>], connections: Int, smallest: Int64, hasRateCap: Bool,
    at now: Nanoseconds
  ) {
    self.length = length
    self.hasRateCap = hasRateCap
    let gaps = Self.gaps(between: written, upTo: length)
    let size = max(smallest, gaps.reduce(0) { $0 + Int64($1.count) } / Int64(connections) + 1)
    for gap in gaps {
      var start = gap.lowerBound
      // Parts of one gap are equal, so that none is a sliver.
      for left in (1...((Int64(gap.count) - 1) / size + 1)).reversed() {
        let end = start + (gap.upperBound - start) / left
        parts.append(Part(start..<end))
        start = end
      }
    }
    if !parts.isEmpty { (parts[0].reader, parts[0].lastActivity) = (0, now) }
  }

  package var isComplete: Bool { parts.isEmpty }
  package var writtenCount: Int64 { parts.reduce(length) { $0 - ($1.end - $1.start) } }
  package var written: [Range<Int64>] { Self.gaps(between: parts.map { $0.start..<$0.end }, upTo: length) }

  /// Decides on up to `count` bytes at the start of `unread`, the rest of a reader's answer. Nil if it has no more use.
  package mutating func claim(
    _ count: Int, of unread: Range<Int64>, by reader: Reader, areRangesGranted: Bool, now: Nanoseconds
  ) -> Claim? {
    let position = unread.lowerBound
    // The rate cap would count these bytes twice.
    if !areRangesGranted && hasRateCap && reader != 0 && firstReaderMustPass(position) { return nil }
    if let granted = grant(count, at: position, to: reader, overtakes: !areRangesGranted, now: now) {
      return Claim(count: granted, isOwed: true)
    }
    guard !areRangesGranted, let owed = parts.first(where: { $0.next > position && $0.next < $0.end })?.next,
      unread.contains(owed)
    else { return nil }
    return Claim(count: min(count, Int(owed - position)), isOwed: false)
  }

  private func firstReaderMustPass(_ position: Int64) -> Bool {
    isFirstReaderOpen && parts.contains { $0.start > position && $0.reader == nil }
  }

  private mutating func grant(
    _ count: Int, at position: Int64, to reader: Reader, overtakes: Bool, now: Nanoseconds
  ) -> Int? {
    guard var index = parts.firstIndex(where: { $0.next == position && $0.next < $0.end }) else { return nil }
    if parts[index].reader != reader && parts[index].marks != nil {
      guard overtakes else { return nil }
      index = free(from: position, ofPartAt: index)
    }
    let mark: Part.Mark = (position, now)
    let newer = parts[index].marks?.newer ?? mark
    if parts[index].marks == nil || now - newer.time >= .second { parts[index].marks = (newer, mark) }
    parts[index].reader = reader
    let granted = min(Int64(count), parts[index].end - position)
    parts[index].next += granted
    return Int(granted)
  }

  /// What the reader last claimed is in the file.
  package mutating func noteWritten(by reader: Reader, now: Nanoseconds) {
    guard let index = parts.firstIndex(where: { $0.reader == reader && $0.start < $0.next }) else { return }
    (parts[index].start, parts[index].lastActivity) = (parts[index].next, now)
    guard parts[index].start == parts[index].end else { return }
    usualRate = parts.remove(at: index).rate(at: now) ?? usualRate
  }

  /// The reader has ended. What it still owes is free.
  package mutating func release(_ reader: Reader) {
    if reader == 0 { isFirstReaderOpen = false }
    for index in parts.indices where parts[index].reader == reader {
      parts[index] = Part(parts[index].start..<parts[index].end)
    }
  }

  /// What a new reader is to ask for. Nil if one would not help.
  package mutating func assign(to reader: Reader, now: Nanoseconds) -> Range<Int64>? {
    guard let index = parts.firstIndex(where: { $0.reader == nil }) ?? split(at: now) else { return nil }
    (parts[index].reader, parts[index].lastActivity) = (reader, now)
    return parts[index].start..<parts[index].end
  }

  /// Frees the end of the part that gains most by it, and returns where that now is.
  private mutating func split(at now: Nanoseconds) -> Int? {
    let offers = parts.indices.compactMap { index in
      offer(of: parts[index], at: now).map { (index: index, count: $0.count, gain: $0.gain) }
    }
    guard let (index, count, _) = offers.max(by: { $0.gain < $1.gain }) else { return nil }
    return free(from: parts[index].end - count, ofPartAt: index)
  }

  /// Returns where the freed part is.
  private mutating func free(from position: Int64, ofPartAt index: Int) -> Int {
    let freed = Part(position..<parts[index].end)
    guard freed.start > parts[index].start else {
      parts[index] = freed
      return index
    }
    parts[index].end = freed.start
    parts.insert(freed, at: index + 1)
    return index + 1
  }

  /// How many bytes another connection should take over, and the seconds that this would save.
  private func offer(of part: Part, at now: Nanoseconds) -> (count: Int64, gain: Double)? {
    let owed = part.end - part.next
    if part.start == part.next && now - part.lastActivity > max(Self.leastSilence, 4 * setupTime) {
      return (owed, .infinity)
    }
    let least = max(Self.leastGain, setupTime)
    guard !hasRateCap, let marks = part.marks, now - marks.older.time >= least,
      let rate = part.rate(at: now), rate > 0
    else { return nil }
    let count = (Double(owed) / rate - setupTime.inSeconds) / (1 / rate + 1 / max(rate, usualRate))
    guard count >= 1, count / rate > least.inSeconds else { return nil }
    return (min(owed, Int64(exactly: count.rounded(.down)) ?? owed), count / rate)
  }

  private static func gaps(between ranges: [Range<Int64>], upTo end: Int64) -> [Range<Int64>] {
    zip([0] + ranges.map(\.upperBound), ranges.map(\.lowerBound) + [end]).filter(<).map(..<)
  }
}
