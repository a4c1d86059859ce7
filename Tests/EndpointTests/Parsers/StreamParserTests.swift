import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StreamParserTests {
  /// The input whole, in two at every byte, and byte by byte.
  func splits(of text: String) -> [[Data]] {
    let data = text.bytes
    return (0...data.count).map { [data.prefix($0), data.dropFirst($0)] } + [data.map { Data([$0]) }]
  }

  func events(in chunks: [Data]) throws -> ([ServerSentEvent], Duration?) {
    var (parser, events) = (EventParser(limit: 1000), [ServerSentEvent]())
    for chunk in chunks {
      parser.feed(chunk)
      while let event = try parser.next() { events.append(event) }
    }
    return (events, parser.retry)
  }

  @Test func linesDoNotDependOnChunks() throws {
    var random = SeededRandom(seed: 4)
    for _ in 0..<100 {
      let lines = (0..<random.int(0..<5)).map { _ in random.awkwardText(0..<5) } + ["last"]
      let ending = random.pick(["\n", "\r\n", "\r"])
      for chunks in splits(
        of: random.pick(["", "\u{FEFF}"]) + lines.joined(separator: ending) + random.pick(["", ending]))
      {
        var (splitter, found) = (LineSplitter(limit: 100), [[UInt8]]())
        for chunk in chunks {
          splitter.feed(chunk)
          while let line = try splitter.next() { found.append(splitter.withLine(at: line, Array.init)) }
        }
        if let line = splitter.finish() { found.append(splitter.withLine(at: line, Array.init)) }
        #expect(found == lines.map { Array($0.utf8) })
      }
    }
  }

  @Test func eventsDoNotDependOnChunks() throws {
    var random = SeededRandom(seed: 5)
    for _ in 0..<60 {
      let expected = (0..<random.int(1..<4)).map { _ in
        ServerSentEvent(
          data: (0..<random.int(1..<3)).map { _ in random.awkwardText(0..<4) }.joined(separator: "\n"),
          event: random.awkwardText(1..<3), id: random.awkwardText(1..<3))
      }
      let lines = expected.flatMap { event in
        [": note", "id: \(event.id ?? "")", "event: \(event.event)"]
          + event.data.utf8.split(separator: 10, omittingEmptySubsequences: false).map {
            "data: " + Data($0).text
          } + [""]
      }
      let ending = random.pick(["\n", "\r\n", "\r"])
      for chunks in splits(of: "\u{FEFF}" + lines.map { $0 + ending }.joined() + "data: cut") {
        #expect(try events(in: chunks).0 == expected)
      }
    }
  }

  @Test func fieldsFollowTheStandard() throws {
    let text =
      "data\n\ndata:  two\ndata\n\nevent: lost\n\nid: 1\nid: a\0\nDATA: no\ndatax: no\ndata:a:b\n\nid\nretry: 25\nretry: 1s\ndata: z\n\n"
    let (events, retry) = try events(in: [text.bytes])
    #expect(
      events == [.init(data: ""), .init(data: " two\n"), .init(data: "a:b", id: "1"), .init(data: "z")]
        && retry == .milliseconds(25))
  }
}
