/// The headers of a request or response: ordered, repeatable, and found in any letter case.
public struct HeaderFields: Sendable, Equatable, ExpressibleByDictionaryLiteral {
  /// One header line.
  public struct Field: Sendable, Hashable {
    /// The name, as it was given or received.
    public let name: String
    /// The value.
    public let value: String
  }

  private var list: [Field] = []
  /// A response's lines, each ending in LF. They are parsed on demand, as most are never read.
  private var wire: [UInt8] = []

  /// No headers.
  public init() {}

  /// The dictionary's headers, sorted by name.
  public init(_ dictionary: [String: String]) {
    for (name, value) in dictionary.sorted(by: { $0.key < $1.key }) { self[name] = value }
  }

  /// Refuses a dictionary that gives one header two values by spelling its name in two ways.
  package init(unambiguous dictionary: [String: String]) throws(TransportError) {
    self.init(dictionary)
    for (name, value) in dictionary where self[name] != value {
      throw .invalidRequest(
        "the header \(name.printable) is given twice, in different letter case and with different values")
    }
  }

  /// The headers in the order written. A name may repeat.
  public init(dictionaryLiteral elements: (String, String)...) {
    list = elements.map { Field(name: $0, value: $1) }
  }

  package init(wire: [UInt8]) { self.wire = wire }

  /// Every line, in order.
  public var fields: [Field] {
    guard !wire.isEmpty else { return list }
    var fields: [Field] = []
    scanWire { name, value in fields.append(Field(name: String(bytes: name), value: Self.text(of: value))) }
    return fields
  }

  /// Whether there are no headers.
  public var isEmpty: Bool { list.isEmpty && wire.isEmpty }

  /// A header's value, with repeated lines joined by ", ". Setting it replaces them all.
  public subscript(name: String) -> String? {
    get {
      var joined: String?
      forEachValue(of: name) { value in if joined == nil { joined = value } else { joined? += ", " + value } }
      return joined
    }
    set {
      if !wire.isEmpty { (list, wire) = (fields, []) }
      if contains(name: name) { list.removeAll { $0.name.equalsIgnoringCase(name) } }
      if let newValue { add(name, newValue) }
    }
  }

  /// Makes no string of the value.
  package func contains(name: String) -> Bool {
    var isFound = list.indices.contains {
      list[$0].name.utf8.count == name.utf8.count && list[$0].name.equalsIgnoringCase(name)
    }
    scanWire(for: name) { _ in isFound = true }
    return isFound
  }

  /// Sets a dictionary's headers, in the order of their names. It must not give one header two values.
  package mutating func set(unambiguous dictionary: [String: String]) throws(TransportError) {
    if dictionary.count == 1, let (name, value) = dictionary.first {
      self[name] = value
    } else {
      for field in try HeaderFields(unambiguous: dictionary).list { self[field.name] = field.value }
    }
  }

  /// Room for the lines that decorators add.
  package mutating func reserve(_ count: Int) { list.reserveCapacity(count) }

  /// The value of each line with this name, kept apart, as `Set-Cookie` needs.
  public func values(for name: String) -> [String] {
    var values: [String] = []
    forEachValue(of: name) { values.append($0) }
    return values
  }

  /// The values of a header that holds URLs. Bytes that are not UTF-8 come escaped, so that they go back as they came.
  package func urlValues(for name: String) -> [String] {
    guard !wire.isEmpty else { return values(for: name) }
    var values: [String] = []
    scanWire(for: name) { value in
      let bytes = value.trimmingBlanks
      values.append(
        String(validating: bytes, as: UTF8.self)
          ?? String(bytes: bytes.flatMap { $0 < 0x80 ? [$0] : PercentEncoding.escape($0) }))
    }
    return values
  }

  /// Adds a line, keeping others of the same name.
  public mutating func add(_ name: String, _ value: String) {
    if !wire.isEmpty { (list, wire) = (fields, []) }
    list.append(Field(name: name, value: value))
  }

  /// The headers by name, with repeated lines joined.
  public var dictionary: [String: String] {
    var spellings: [String: String] = [:]
    return fields.reduce(into: [:]) { result, field in
      let name = spellings[field.name.lowercased()] ?? field.name
      spellings[name.lowercased()] = name
      let separator = result[name] == nil ? "" : ", "
      result[name, default: ""] += separator + field.value
    }
  }

  /// Compares the lines, in order.
  public static func == (left: HeaderFields, right: HeaderFields) -> Bool { left.fields == right.fields }

  package func filter(_ isKept: (Field) -> Bool) -> HeaderFields {
    var kept = HeaderFields()
    kept.list = fields.filter(isKept)
    return kept
  }

  /// A response's other lines stay as they came, so that `urlValues` still has their bytes.
  func removing(_ names: [String]) -> HeaderFields {
    guard !wire.isEmpty else { return filter { !names.contains(where: $0.name.equalsIgnoringCase) } }
    var kept: [UInt8] = []
    scanWire { name, value in
      if !names.contains(where: { name.equalsIgnoringCase($0.utf8) }) {
        kept += [Array(name), [0x3A], Array(value), [0x0A]].joined()
      }
    }
    return HeaderFields(wire: kept)
  }

  /// Refuses what could end a line early or start another (RFC 9110 §5.5).
  package func validate() throws(TransportError) {
    for field in wire.isEmpty ? list : fields {
      guard field.name.isToken else {
        // What follows a stray colon or line break may be a secret.
        let start = String(bytes: field.name.utf8.prefix(while: \.isTokenByte))
        throw .invalidRequest(
          "the header name that starts \"\(start.printable)\" is empty or has an illegal character")
      }
      guard field.value.withBytes({ $0.allSatisfy { !$0.isControl || $0.isBlank } }) else {
        throw .invalidRequest("the value of the header \(field.name) holds a line break or control character")
      }
    }
  }

  /// A quick check of a response's headers that makes no string.
  func hasLine(_ name: String, exactly value: String) -> Bool {
    guard !wire.isEmpty else {
      return list.contains { $0.name.equalsIgnoringCase(name) && $0.value == value }
    }
    var isFound = false
    value.withBytes { value in
      scanWire(for: name) { isFound = isFound || $0.trimmingBlanks.elementsEqual(value) }
    }
    return isFound
  }

  private func forEachValue(of name: String, _ body: (String) -> Void) {
    for field in list where field.name.equalsIgnoringCase(name) { body(field.value) }
    scanWire(for: name) { body(Self.text(of: $0)) }
  }

  private typealias Bytes = Slice<UnsafeBufferPointer<UInt8>>

  /// Most lines differ in their first letter, and are not searched for their colon.
  private func scanWire(for name: String, _ body: (_ value: Bytes) -> Void) {
    guard !wire.isEmpty else { return }
    name.withBytes { name in
      wire.withUnsafeBufferPointer { bytes in
        var start = 0
        while let end = bytes.nextIndex(of: 0x0A, from: start) {
          defer { start = end + 1 }
          guard
            bytes[start].asciiLowercased == name.first?.asciiLowercased || bytes[start] <= 0x20
              || name.isEmpty,
            let colon = bytes[start..<end].firstIndex(of: 0x3A),
            bytes[start..<colon].trimmingBlanks.equalsIgnoringCase(name)
          else { continue }
          body(bytes[(colon + 1)..<end])
        }
      }
    }
  }

  private func scanWire(_ body: (_ name: Bytes, _ value: Bytes) -> Void) {
    wire.withUnsafeBufferPointer { bytes in
      var rest = bytes[...]
      while let end = bytes.nextIndex(of: 0x0A, from: rest.startIndex) {
        let line = rest[..<end]
        if let colon = line.firstIndex(of: 0x3A) { body(line[..<colon].trimmingBlanks, line[(colon + 1)...]) }
        rest = rest[(end + 1)...]
      }
    }
  }

  /// UTF-8 where it is valid, otherwise Latin-1, so that no byte is lost.
  private static func text(of value: Bytes) -> String {
    let bytes = UnsafeBufferPointer(rebasing: value.trimmingBlanks)
    return String(validating: bytes, as: UTF8.self)
      ?? String(String.UnicodeScalarView(bytes.lazy.map { Unicode.Scalar($0) }))
  }
}

extension HeaderFields: Sequence {
  /// Iterates over the lines in order.
  public func makeIterator() -> IndexingIterator<[Field]> { fields.makeIterator() }
}
