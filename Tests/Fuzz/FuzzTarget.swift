import EndpointTransport
import Foundation
import TestSupport

/// Each parser of ours, with what must hold for any input. libFuzzer drives them, and so does a seeded test.
public enum FuzzTarget: String, CaseIterable, Sendable {
  case headers, links, dates, ranges, events, lines, record, urls, pem, json, trace, codings, unread, settings
  case frames, challenges, freshness, entries

  /// A valid input to start from.
  public var seed: Data {
    guard self == .frames else { return textSeed.bytes }
    return ServerFrame.make(.text, "ab".bytes, isFinal: false) + ServerFrame.make(.ping, "p".bytes)
      + ServerFrame.make(.continuation, "é".bytes)
      + ServerFrame.make(.text, "KLJ\u{6}\u{0}".bytes, reserved: 4)
      + ServerFrame.make(.binary, Data(count: 126)) + ServerFrame.close(1000, "ok")
  }

  private var textSeed: String {
    switch self {
    case .frames: ""
    case .headers: "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1, 1\r\nA: b\r\n c\r\n\r\n"
    case .links: #"</a>; rel="next last"; title="a\"b", <b>; anchor=x"#
    case .dates: "2024-01-02T03:04:05.5+02:00\nMon, 01 Jan 2024 00:00:02 GMT\nMon Jan  1 00:00:02 2024"
    case .challenges: #"Negotiate YQ==, Bearer realm="a\"b", scope=x:y, Basic"#
    case .freshness: "max-age=5, a=\"b,c\"; stale-if-error\nThu, 01 Jan 2099 00:00:00 GMT\n3, 4\nAccept"
    case .entries:
      "endpoint-cache 1\n"
        + #"{"firstAge":0,"headers":[["ETag","1"]],"name":"n","status":200,"storeTime":1,"variant":""}"#
        + "\nbody"
    case .ranges: "bytes 10-19/20"
    case .events, .lines: "\u{FEFF}id: 1\r\nevent: e\rretry: 5\ndata: a\ndata\n\n: note\n"
    case .record: #"{"bytes":1,"length":2,"query":"q","resource":"r","validator":"v","version":1}"#
    case .urls: "https://u:p@[::1]:8/a/../b?c=%41#d"
    case .pem: "-----BEGIN CERTIFICATE-----\nMIEDAQID\n-----END CERTIFICATE-----\n"
    case .trace:
      "[HTTP/2] [5] <- FRAME[DATA, len=2, eos=1, padlen=0]\n[HTTP/2] [5] RESET: REFUSED_STREAM (err 7)"
    case .settings:
      #"{"timeouts":{"idle":"1h30.5m"},"maxBodyBytes":"1.5MiB","tls":{"curves":["a"]},"proxy":"u:p@h:1"}"#
    case .codings: "KLJ\u{6}\u{0}"
    case .unread: "HTTP/1.1 413 No\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n"
    case .json: #"{"a":[1,2.5,-3e9,"é\u00e9",null]}"#
    }
  }

  /// Throws if a property does not hold.
  public func run(_ input: Data) throws {
    switch self {
    case .headers:
      var head = ResponseHead()
      for line in input.split(separator: 10) {
        try? (Array(line) + [10]).withUnsafeBufferPointer { try head.take($0, limit: 1000) }
      }
      try require(
        head.headers.allSatisfy { !$0.value.utf8.contains(10) }
          && (!head.isComplete || (200...999).contains(head.status)))
      _ = (head.headers["a"], head.headers.dictionary, head.headers.description)
    case .challenges:
      for challenge in AuthenticationChallenge.list(in: input.text) {
        try require(challenge.scheme.isToken && challenge.parameters.keys.allSatisfy(\.isToken))
      }
    case .freshness:
      var headers = HeaderFields()
      for (name, line) in zip(["Cache-Control", "Expires", "Age", "Vary"], input.split(separator: 10)) {
        headers.add(name, line.text)
      }
      let head = StoredHead(status: 200, received: headers, now: 1e9, realTime: 1e9, delay: 0)
      let outcomes = [1e9, 1e9 + 10, 1e12].map {
        head.outcome(for: CacheControl(nil), at: $0, guessing: true)
      }
      try require(outcomes.drop { $0 == .fresh }.allSatisfy { $0 == nil } && outcomes[2] == nil)
    case .entries:
      try require(EntryFormat.head(in: input, named: "n").map { input[$0.offset - 1] == 10 } ?? true)
    case .trace:
      for line in input.split(separator: 10) {
        let meaning = Array(line).withUnsafeBufferPointer(TraceLine.init)
        try require(meaning != .refused || line.range(of: "REFUSED_STREAM".bytes) != nil)
      }
    case .codings:
      for codings in [[ContentCoding.deflate], [.brotli], [.zstd], [.deflate, .deflate]]
      where codings[0].isAvailable {
        try require(Self.decoded([input], codings) == Self.decoded(input.map { Data([$0]) }, codings))
      }
    case .settings:
      // A secret's file would be read, so no input may name one.
      guard !input.text.foldedName.contains("file"), !input.contains(0x5C) else { return }
      _ = (try? JSONDecoder().decode(TransferOptions.self, from: input))?.description
      for text in input.text.split(separator: "\"").map(String.init) {
        if let duration = try? Quantity.duration(text) {
          try require(try Quantity.duration(Quantity.text(of: duration)) == duration)
        }
        if let count = try? Quantity.byteCount(text) {
          try require(try Quantity.byteCount(Quantity.text(ofBytes: count)) == count)
        }
      }
    case .frames:
      let whole = ParsedFrames([input], limit: 150)
      try require(whole == ParsedFrames(input.map { Data([$0]) }, limit: 150))
      try require(whole.sizes.allSatisfy { $0 <= 150 })
    case .unread:
      try require(UnreadResponse(Array(input))?.body.count ?? 0 <= input.count)
    case .links:
      try require(WebLink.parse(input.text).allSatisfy { !$0.target.utf8.contains(0x3E) })
    case .dates:
      for line in input.split(separator: 10).map(\.text) {
        guard let date = (try? Timestamp.parse(line)) ?? HTTPDate.parse(line),
          let text = Timestamp.format(date)
        else { continue }
        try require(abs(try Timestamp.parse(text).timeIntervalSince(date)) < 0.001)
      }
    case .ranges:
      if let range = ContentRange(input.text) {
        try require(0 <= range.first && range.first <= range.last && range.last < range.length ?? .max)
      }
    case .events:
      try require(Self.events(in: [input]) == Self.events(in: input.map { Data([$0]) }))
    case .lines:
      try require(Self.lines(in: [input]) == Self.lines(in: input.map { Data([$0]) }))
    case .record:
      // With its fingerprint, or no input would get past it.
      for stored in [input, input + "\n\(fingerprint(input))\n".bytes] {
        guard let record = ResumeRecord(stored: stored) else { continue }
        try require(record.bytes > 0 && ResumeRecord(stored: record.stored) == record)
      }
    case .urls:
      guard let url = try? RequestURL("http://a/b/c").resolving(input.text) else { return }
      try require(
        try RequestURL(url.absoluteString).origin == url.origin
          && url.absoluteString.utf8.allSatisfy { (0x21...0x7E).contains($0) })
      _ = (url.description, url.foundationURL)
    case .pem:
      _ = try? PEMBlock.parse(input, derLabel: "CERTIFICATE").map(\.text)
    case .json:
      do {
        _ = try JSONCoding.decode([String: [Int?]].self, from: input)
      } catch let error as DecodingError {
        try require(!JSONCoding.explain(error).utf8.contains(10))
      } catch is Rejection {}
    }
  }

  private func require(_ holds: Bool) throws {
    if !holds { throw TestFailure("a property of \(self) does not hold") }
  }

  /// Nil if the input is damaged or cut, or gives over 4 MiB.
  package static func decoded(_ chunks: [Data], _ codings: [ContentCoding]) -> [UInt8]? {
    guard var decoder = try? ContentDecoder(codings) else { return nil }
    var rest = chunks[...]
    var body: [UInt8] = []
    var chunk: [UInt8] = []
    while let step = try? decoder.step(into: &chunk), body.count <= 4 << 20 {
      if step == .output { body += chunk }
      guard step == .needsInput else { continue }
      guard var input = rest.popFirst().map([UInt8].init) else {
        return (try? decoder.finish()) == nil || body.count > 4 << 20 ? nil : body
      }
      decoder.feed(&input)
    }
    return nil
  }

  /// Nil marks the limit being hit.
  private static func events(in chunks: [Data]) -> [ServerSentEvent?] {
    var (parser, found) = (EventParser(limit: 40), [ServerSentEvent?]())
    for chunk in chunks {
      parser.feed(chunk)
      do { while let event = try parser.next() { found.append(event) } } catch { return found + [nil] }
    }
    return found
  }

  private static func lines(in chunks: [Data]) -> [[UInt8]?] {
    var (splitter, found) = (LineSplitter(limit: 40), [[UInt8]?]())
    for chunk in chunks {
      splitter.feed(chunk)
      do {
        while let line = try splitter.next() { found.append(splitter.withLine(at: line, Array.init)) }
      } catch { return found + [nil] }
    }
    let last = splitter.finish() ?? 0..<0
    return found + [splitter.withLine(at: last, Array.init)]
  }
}
