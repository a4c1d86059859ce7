import EndpointCore

/// Where a call goes: a path under the controller's base, or a whole URL.
///
/// Write it as a string literal. The literal text is sent as written, and each interpolation is escaped as one
/// segment or one query value. So text from a user can never change which resource is asked for.
///
/// These are refused too: a leading `\(path:)` that starts with a slash, an interpolation that would lengthen a
/// host's name by a dot, and a `#` in a path that is not a whole URL. `\(path:)` may end in a slash. In the literal
/// text, only spaces and non-ASCII text are escaped.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://files.internal/v1")
/// let name = "a/b?c"
/// try await api.get("users/\(name)?tag=\(name)")     // /v1/users/a%2Fb%3Fc?tag=a%2Fb%3Fc
/// try await api.get("objects/\(path: "2026/a b")")   // /v1/objects/2026/a%20b
/// try await api.get(RequestPath(url: CommandLine.arguments[1]))
/// ```
///
/// A leading slash stays under the base. An interpolation that leaves a segment empty, `.` or `..` fails the
/// call as `invalidRequest`, and so does a leading one that holds `://`. An optional, a collection or bytes do not compile.
public struct RequestPath: ExpressibleByStringInterpolation, Hashable, Sendable, CustomStringConvertible,
  CustomReflectable
{
  enum Part: Hashable, Sendable {
    case literal(String)
    case value(String, keepsSlashes: Bool)
    case unwritableDate
  }

  enum Form: Hashable, Sendable {
    case parts([Part])
    case url(String)
  }

  /// Collects the parts of a literal.
  public struct StringInterpolation: StringInterpolationProtocol {
    fileprivate var parts: [Part] = []

    /// Starts with no parts.
    public init(literalCapacity: Int, interpolationCount: Int) {
      parts.reserveCapacity(2 * interpolationCount + 1)
    }

    /// Adds text that is sent as written.
    public mutating func appendLiteral(_ text: String) { if !text.isEmpty { parts.append(.literal(text)) } }

    /// Adds text, a number or a Boolean, escaped as one segment or query value.
    public mutating func appendInterpolation(_ value: some LosslessStringConvertible) {
      parts.append(.value(value.description, keepsSlashes: false))
    }

    /// Adds a UUID, in upper case.
    public mutating func appendInterpolation(_ value: UUID) { appendInterpolation(value.uuidString) }

    /// Adds a decimal number.
    public mutating func appendInterpolation(_ value: Decimal) { appendInterpolation(value.description) }

    /// Adds a URL as one value, as for a callback's address.
    public mutating func appendInterpolation(_ value: URL) { appendInterpolation(value.absoluteString) }

    /// Adds a date as RFC 3339, in UTC.
    public mutating func appendInterpolation(_ value: Date) {
      parts.append(Timestamp.format(value).map { .value($0, keepsSlashes: false) } ?? .unwritableDate)
    }

    /// Adds the raw value of an enum's case or of an identifier.
    public mutating func appendInterpolation<Value: RawRepresentable>(_ value: Value)
    where Value.RawValue: LosslessStringConvertible {
      appendInterpolation(value.rawValue.description)
    }

    /// Adds the raw value, and not the description, of a value that has both.
    public mutating func appendInterpolation<Value: RawRepresentable & LosslessStringConvertible>(
      _ value: Value
    )
    where Value.RawValue: LosslessStringConvertible {
      appendInterpolation(value.rawValue.description)
    }

    /// Adds an identifier's UUID.
    public mutating func appendInterpolation(_ value: some RawRepresentable<UUID>) {
      appendInterpolation(value.rawValue)
    }

    /// Adds several segments, such as an object's key. The slashes stay, and the rest is escaped.
    public mutating func appendInterpolation(path text: some StringProtocol) {
      parts.append(.value(String(text), keepsSlashes: true))
    }
  }

  let form: Form

  init(form: Form) { self.form = form }

  /// A URL that is known only at run time, such as a signed one. It is sent unchanged, or the call fails with the cause.
  ///
  /// Only spaces and non-ASCII text are escaped, and a fragment is dropped. Text that starts with a slash, as a
  /// `Location` may, starts at the root of the base's origin.
  public init(url: String) { form = .url(url) }

  /// A path with no interpolation.
  public init(stringLiteral text: String) { form = .parts([.literal(text)]) }

  /// A path with interpolations.
  public init(stringInterpolation: StringInterpolation) { form = .parts(stringInterpolation.parts) }

  /// The literal text before any query, with `{}` for each interpolation, as in `plans/{}`. Nil for a run-time URL.
  public var template: String? {
    guard case .parts(let parts) = form else { return nil }
    let text = parts.map { if case .literal(let text) = $0 { text } else { "{}" } }.joined()
    return String(bytes: text.utf8.prefix { $0 != "?" && $0 != "#" })
  }

  /// A fixed text, as a path may hold a secret.
  public var description: String { "RequestPath" }
  /// Hides the parts from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}
