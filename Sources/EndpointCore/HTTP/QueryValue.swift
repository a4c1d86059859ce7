import Foundation

/// A value of a query or a form.
///
/// Text, numbers, Booleans, dates, UUIDs and URLs conform. Nil leaves its key out, and a list repeats it. For an enum
/// with raw values, declaring the conformance is enough.
///
/// ```swift
/// enum Order: String, QueryValue { case oldest, newest }
///
/// let api = try EndpointClient(baseURL: "https://jobs.internal")
/// let cursor: String? = nil
/// try await api.get("jobs", query: ["limit": 10, "order": Order.newest, "after": cursor, "tag": ["a", "b"]])
/// // /jobs?limit=10&order=newest&tag=a&tag=b
/// ```
public protocol QueryValue: Sendable {
  /// Calls `write` once for each time that the key is to be sent. The text is escaped later.
  ///
  /// An error fails the call as `invalidRequest`, and nothing is sent.
  func writeQueryText(_ write: (String) -> Void) throws
}

extension QueryValue where Self: RawRepresentable, RawValue: QueryValue {
  /// Writes the raw value.
  public func writeQueryText(_ write: (String) -> Void) throws { try rawValue.writeQueryText(write) }
}

extension QueryValue where Self: BinaryInteger {
  /// Writes the decimal digits.
  public func writeQueryText(_ write: (String) -> Void) { write(description) }
}

extension QueryValue where Self: BinaryFloatingPoint & CustomStringConvertible {
  /// Writes the shortest text that reads back as the same number. Infinity and NaN are refused.
  public func writeQueryText(_ write: (String) -> Void) throws {
    guard isFinite else { throw UnsendableValue(what: "a number that is not finite") }
    write(Int64(exactly: self)?.description ?? description)
  }
}

extension Int: QueryValue {}
extension Int8: QueryValue {}
extension Int16: QueryValue {}
extension Int32: QueryValue {}
extension Int64: QueryValue {}
extension UInt: QueryValue {}
extension UInt8: QueryValue {}
extension UInt16: QueryValue {}
extension UInt32: QueryValue {}
extension UInt64: QueryValue {}
extension Float: QueryValue {}
extension Double: QueryValue {}

extension String: QueryValue {
  /// Writes the text.
  public func writeQueryText(_ write: (String) -> Void) { write(self) }
}

extension Substring: QueryValue {
  /// Writes the text.
  public func writeQueryText(_ write: (String) -> Void) { write(String(self)) }
}

extension Bool: QueryValue {
  /// Writes `true` or `false`.
  public func writeQueryText(_ write: (String) -> Void) { write(description) }
}

extension Decimal: QueryValue {
  /// Writes the decimal digits. NaN is refused.
  public func writeQueryText(_ write: (String) -> Void) throws {
    guard !isNaN else { throw UnsendableValue(what: "a number that is not finite") }
    write(description)
  }
}

extension Date: QueryValue {
  /// Writes RFC 3339, in UTC.
  public func writeQueryText(_ write: (String) -> Void) throws {
    guard let text = Timestamp.format(self) else {
      throw UnsendableValue(what: "a date outside the years 0 to 9999")
    }
    write(text)
  }
}

extension UUID: QueryValue {
  /// Writes it in upper case.
  public func writeQueryText(_ write: (String) -> Void) { write(uuidString) }
}

extension URL: QueryValue {
  /// Writes the whole URL as one value.
  public func writeQueryText(_ write: (String) -> Void) { write(absoluteString) }
}

extension Optional: QueryValue where Wrapped: QueryValue {
  /// Writes nothing for nil.
  public func writeQueryText(_ write: (String) -> Void) throws { try self?.writeQueryText(write) }
}

extension Array: QueryValue where Element: QueryValue {
  /// Writes each element, in order.
  public func writeQueryText(_ write: (String) -> Void) throws { try self[...].writeQueryText(write) }
}

extension ArraySlice: QueryValue where Element: QueryValue {
  /// Writes each element, in order.
  public func writeQueryText(_ write: (String) -> Void) throws {
    for element in self { try element.writeQueryText(write) }
  }
}

extension Set: QueryValue where Element: QueryValue {
  /// Writes each element, sorted by its text, so that equal sets give equal URLs.
  public func writeQueryText(_ write: (String) -> Void) throws {
    var texts: [String] = []
    for element in self { try element.writeQueryText { texts.append($0) } }
    for text in texts.sorted() { write(text) }
  }
}

private struct UnsendableValue: Error {
  let what: String
}

extension [String: any QueryValue] {
  /// Visits the pairs to send, in the order of their names. `noun` is what an error calls one.
  package func forEachPair(called noun: String, _ visit: (_ name: String, _ text: String) -> Void)
    throws(TransportError)
  {
    func write(_ name: String, _ value: any QueryValue) throws(TransportError) {
      do {
        try value.writeQueryText { visit(name, $0) }
      } catch {
        let what = (error as? UnsendableValue)?.what ?? "a value that threw \(type(of: error))"
        throw TransportError(
          kind: .invalidRequest, message: "the \(noun) \"\(name.printable)\" has \(what)", causedBy: error
        ).sent(false)
      }
    }
    guard count > 1 else {
      if let (name, value) = first { try write(name, value) }
      return
    }
    for (name, value) in sorted(by: { $0.key < $1.key }) { try write(name, value) }
  }
}
