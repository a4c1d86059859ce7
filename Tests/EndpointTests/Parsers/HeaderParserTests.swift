import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HeaderParserTests {
  @Test func headersComeBackAsTheyWereSent() throws {
    var random = SeededRandom(seed: 6)
    for _ in 0..<300 {
      let fields = (0..<random.int(0..<6)).map { _ in
        (random.pick(["X-A", "x-a", "ETag", "Link"]), random.pick(["", "v\(random.awkwardText())v"]))
      }
      let (ending, status) = (random.pick(["\r\n", "\n"]), random.int(200..<600))
      var head = ResponseHead()
      for line in ["HTTP/1.1 100 Continue", "X-A: no", "", "HTTP/2 \(status) "]
        + fields.map({ "\($0):\(random.pick(["", " ", "\t "]))\($1)" }) + ["", "X-A: trailer"]
      {
        try (line + ending).withBytes { try head.take($0, limit: 10_000) }
      }
      #expect(head.isComplete && head.status == status && head.version == .http2)
      #expect(head.headers.map { [$0.name, $0.value] } == fields.map { [$0, $1] })
      #expect(head.headers.values(for: "X-a") == fields.filter { $0.0.count == 3 }.map(\.1))
    }
  }

  @Test func aValueThatIsNotUTF8LosesNothing() {
    #expect(HeaderFields(wire: Array("X: caf".utf8) + [0xE9, 0x0A])["x"] == "café")
  }

  @Test func linksRoundTrip() {
    var random = SeededRandom(seed: 8)
    for _ in 0..<500 {
      let links = (0..<random.int(0..<4)).map { index in
        (target: "/\(index)?a=,;\"b", relation: random.pick(["next", "prev", "next last"]))
      }
      let header = links.map { link in
        let title = random.awkwardText().unicodeScalars.map { $0 == "\"" || $0 == "\\" ? "\\\($0)" : "\($0)" }
          .joined()
        let (blank, quote) = (
          random.pick(["", " ", "\t"]), link.relation.contains(" ") ? "\"" : random.pick(["", "\""])
        )
        return
          "<\(link.target)>\(blank); title=\"\(title)\";\(blank)Rel\(blank)=\(blank)\(quote)\(link.relation.uppercased())\(quote); flag; rel=ignored"
      }
      let parsed = WebLink.parse(header.joined(separator: random.pick([",", " , ", ",, broken; rel=next,"])))
      #expect(
        parsed.map(\.target) == links.map(\.target)
          && parsed.map { $0.relations.joined(separator: " ") } == links.map(\.relation))
    }
  }

  @Test func rangesRoundTrip() {
    var random = SeededRandom(seed: 9)
    for _ in 0..<1000 {
      let (first, last, length) = (
        Int64(random.int(0..<50)), Int64(random.int(0..<50)), Int64(random.int(0..<60))
      )
      let range = ContentRange("\(random.pick(["bytes ", "Bytes  ", "bytes="]))\(first)-\(last)/\(length)")
      #expect(
        range.map { [$0.first, $0.last, $0.length] }
          == (first <= last && last < length ? [first, last, length] : nil))
    }
    #expect(ContentRange("bytes 1-2/*")?.last == 2)
    #expect(
      ["bytes */5", "items 1-2/5", "bytes -1-2/5", "bytes 1-2", "bytes 1-99999999999999999999/*"].compactMap(
        ContentRange.init) == [])
  }

  @Test func datesAgreeWithFoundation() throws {
    var random = SeededRandom(seed: 10)
    let formatter = DateFormatter.iso8601Full
    func spelled(_ date: Date, _ format: String, offset: Int = 0) -> String {
      (formatter.dateFormat, formatter.timeZone) = (format, TimeZone(secondsFromGMT: offset))
      return formatter.string(from: date)
    }
    for _ in 0..<150 {
      let seconds = random.int(0..<3_000_000_000)
      let date = Date(timeIntervalSince1970: Double(seconds))
      for format in [
        "EEE, dd MMM yyyy HH:mm:ss 'GMT'", "EEEE, dd-MMM-yy HH:mm:ss 'GMT'", "EEE MMM d HH:mm:ss yyyy",
      ] {
        #expect(
          HTTPDate.parse(spelled(date, format)) == date
            && HTTPDate.parse(spelled(date, format).lowercased()) == date)
      }
      #expect(HTTPDate.format(secondsSince1970: seconds) == spelled(date, "EEE, dd MMM yyyy HH:mm:ss 'GMT'"))
      let precise = date.addingTimeInterval(0.125)
      let format = random.pick([
        "yyyy-MM-dd'T'HH:mm:ss.SSSZZZZZ", "yyyy-MM-dd HH:mm:ss,SSSSSS Z", "yyyyMMdd't'HHmmss.SSSX",
      ])
      #expect(try Timestamp.parse(spelled(precise, format, offset: random.int(-48..<48) * 900)) == precise)
      #expect(Timestamp.format(precise) == spelled(precise, "yyyy-MM-dd'T'HH:mm:ss.SSSZZZZZ"))
    }
    for text in [
      "2023-02-29T00:00:00Z", "2024-13-01", "2024-01-02T24:00:00Z", "01/02/2024", "2024-01-02T03:04:05+25:00",
      "",
    ] {
      #expect(throws: Timestamp.Problem.malformed) { try Timestamp.parse(text) }
    }
  }
}
