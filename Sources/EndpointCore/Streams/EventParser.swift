import Foundation

/// One event of a `text/event-stream`.
public struct ServerSentEvent: Hashable, Sendable, CustomReflectable {
  /// The `data` lines, joined by LF.
  public let data: String
  /// The `event` field, or "message".
  public let event: String
  /// The last `id` that the stream has set, on this event or an earlier one.
  public let id: String?
  var decoder: any JSONBodyDecoder = JSONCoding.plainDecoder

  /// Makes an event, for a test.
  public init(data: String, event: String = "message", id: String? = nil) {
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
  private let limit: Int
  private var splitter: LineSplitter
  private var data: [UInt8] = []
  private var type: String = ""
  private var pendingID: String
  /// The id of the last whole event, to send as `Last-Event-ID`.
  package private(set) var lastID: String
  package private(set) var retry: Duration?

  package init(limit: Int, lastID: String = "") {
    self.limit = limit
    self.lastID = lastID
    pendingID = lastID
    // A line also holds its field's name.
    splitter = LineSplitter(limit: min(limit, Int.max - 16) + 16)
  }

  /// Whether a whole `data` line still awaits the blank line that ends its event.
  var isInsideEvent: Bool { !data.isEmpty }

  /// Whether it is a comment, or one of the standard's fields.
  static func isKnownLine(_ line: some Collection<UInt8>) -> Bool {
    ["", "data", "event", "id", "retry"].contains(String(bytes: line.prefix(6).prefix { $0 != ":" }))
  }

  package mutating func feed(_ chunk: Data) { splitter.feed(chunk) }

  package mutating func next() throws(TransportError) -> ServerSentEvent? {
    while let line = try splitter.next() {
      if !line.isEmpty {
        try take(line)
      } else if let event = dispatch() {
        return event
      }
    }
    return nil
  }

  private mutating func take(_ line: [UInt8]) throws(TransportError) {
    let name = line.prefix { $0 != ":" }
    var value = line.dropFirst(name.count + 1)
    if value.first == 0x20 { value = value.dropFirst() }
    switch String(bytes: name.prefix(6)) {
    case "data":
      guard data.count + value.count <= limit else {
        throw TransportError(kind: .tooLarge, message: "an event is over \(limit) bytes. Raise maxBytes.")
      }
      data += value
      data.append(0x0A)
    case "event": type = String(bytes: value)
    case "id": if !value.contains(0) { pendingID = String(bytes: value) }
    case "retry": retry = value.decimalValue.map { .milliseconds($0) } ?? retry
    default: break
    }
  }

  private mutating func dispatch() -> ServerSentEvent? {
    defer { (data, type) = ([], "") }
    lastID = pendingID
    guard !data.isEmpty else { return nil }
    return ServerSentEvent(
      data: String(bytes: data.dropLast()), event: type.isEmpty ? "message" : type,
      id: lastID.isEmpty ? nil : lastID)
  }
}
