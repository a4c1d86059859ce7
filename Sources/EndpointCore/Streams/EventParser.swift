import Foundation

/// One event of a `text/event-stream`.
public struct ServerSentEvent: Hashable, Sendable, CustomReflectable {
  /// The `data` lines, joined by LF.
  public let data: String
  /// The `event` field, or "message".
  public let event: String
  /// The last `id` that the stream has set, on this event or an earlier one.
  public let id: String?
  private let decoder: any JSONBodyDecoder

  /// Makes an event, for a test.
  public init(data: String, event: String = "message", id: String? = nil) {
    self.init(data: data, event: event, id: id, decoder: JSONCoding.plainDecoder)
  }

  init(data: String, event: String, id: String?, decoder: any JSONBodyDecoder) {
    self.decoder = decoder
    self.data = data
    self.event = event
    self.id = id
  }

  /// The data as JSON. Without a `decoder`, that of the endpoint or the client is used.
  ///
  /// A mismatch throws `invalidResponse`.
  public func json<Value: Decodable>(_ type: Value.Type = Value.self, decoder: (any JSONBodyDecoder)? = nil)
    throws
    -> Value
  {
    try JSONCoding.decode(type, from: Data(data.utf8), using: decoder ?? self.decoder, named: "an event")
  }

  /// Compares the three fields.
  public static func == (left: ServerSentEvent, right: ServerSentEvent) -> Bool {
    (left.data, left.event) == (right.data, right.event) && left.id == right.id
  }

  /// Hashes the three fields.
  public func hash(into hasher: inout Hasher) { hasher.combine([data, event, id]) }

  /// Shows the three fields.
  public var customMirror: Mirror {
    Mirror(self, children: ["data": data, "event": event, "id": id as Any], displayStyle: .struct)
  }
}

/// Interprets an event stream by the rules of the WHATWG HTML standard, §9.2.6.
package struct EventParser {
  /// What the lines have set.
  private struct Fields {
    let limit: Int
    var data: String?
    var type: String?
    var id: String?
    var retry: Duration?
    var isTooLarge: Bool = false

    mutating func take(_ line: LineSplitter.Line) {
      let colon = line.firstIndex(of: 0x3A) ?? line.count
      let start = colon + 1 < line.count && line[colon + 1] == 0x20 ? colon + 2 : min(colon + 1, line.count)
      let value = LineSplitter.Line(rebasing: line[start...])
      func isNamed(_ name: StaticString) -> Bool {
        colon == name.utf8CodeUnitCount
          && line.baseAddress.map { memcmp($0, name.utf8Start, name.utf8CodeUnitCount) } == 0
      }
      if isNamed("data") {
        addData(value)
      } else if isNamed("event") {
        type = value.isEmpty ? nil : String(bytes: value)
      } else if isNamed("id") && !value.contains(0) {
        id = value.isEmpty ? nil : String(bytes: value)
      } else if isNamed("retry") {
        retry = value.decimalValue.map { .milliseconds($0) } ?? retry
      }
    }

    private mutating func addData(_ value: LineSplitter.Line) {
      isTooLarge = (data.map { $0.utf8.count + 1 } ?? 0) + value.count > limit
      if data == nil { data = String(bytes: value) } else { data?.append("\n" + String(bytes: value)) }
    }
  }

  private var splitter: LineSplitter
  private var fields: Fields
  private let decoder: any JSONBodyDecoder
  /// The id of the last whole event, to send as `Last-Event-ID`.
  package private(set) var lastID: String?

  package init(limit: Int, lastID: String? = nil, decoder: any JSONBodyDecoder = JSONCoding.plainDecoder) {
    self.lastID = lastID == "" ? nil : lastID
    self.decoder = decoder
    fields = Fields(limit: limit, id: self.lastID)
    // A line also holds its field's name.
    splitter = LineSplitter(limit: min(limit, Int.max - 16) + 16)
  }

  package var retry: Duration? { fields.retry }

  /// Whether a whole `data` line still awaits the blank line that ends its event.
  var isInsideEvent: Bool { fields.data != nil }

  /// Whether it is a comment, or one of the standard's fields.
  static func isKnownLine(_ line: some Collection<UInt8>) -> Bool {
    ["", "data", "event", "id", "retry"].contains(String(bytes: line.prefix(6).prefix { $0 != ":" }))
  }

  package mutating func feed(_ chunk: some ContiguousBytes) { splitter.feed(chunk) }

  /// After an error, it throws that again.
  package mutating func next() throws(TransportError) -> ServerSentEvent? {
    while !fields.isTooLarge {
      guard let line = try splitter.next() else { return nil }
      guard line.isEmpty else {
        splitter.withLine(at: line) { fields.take($0) }
        continue
      }
      lastID = fields.id
      let type = fields.type.take()
      if let data = fields.data.take() {
        return ServerSentEvent(data: data, event: type ?? "message", id: lastID, decoder: decoder)
      }
    }
    throw TransportError(kind: .tooLarge, message: "an event is over \(fields.limit) bytes. Raise maxBytes.")
  }
}
