/// An HTTP method. A string literal names any other, such as `"PROPFIND"`.
public struct RequestMethod: RawRepresentable, ExpressibleByStringLiteral, Hashable, Sendable,
  CustomStringConvertible
{
  /// The name that goes on the wire.
  public let rawValue: String

  /// Makes any method. A standard name may be in any letter case; others are sent as given.
  public init(rawValue: String) {
    let standard = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"]
    self.rawValue = standard.first { $0.equalsIgnoringCase(rawValue) } ?? rawValue
  }

  /// The same for a literal.
  public init(stringLiteral name: String) { self.init(rawValue: name) }

  private init(standard: String) { rawValue = standard }

  /// GET.
  public static var get: RequestMethod { RequestMethod(standard: "GET") }
  /// HEAD.
  public static var head: RequestMethod { RequestMethod(standard: "HEAD") }
  /// POST.
  public static var post: RequestMethod { RequestMethod(standard: "POST") }
  /// PUT.
  public static var put: RequestMethod { RequestMethod(standard: "PUT") }
  /// PATCH.
  public static var patch: RequestMethod { RequestMethod(standard: "PATCH") }
  /// DELETE.
  public static var delete: RequestMethod { RequestMethod(standard: "DELETE") }
  /// OPTIONS.
  public static var options: RequestMethod { RequestMethod(standard: "OPTIONS") }
  /// TRACE.
  public static var trace: RequestMethod { RequestMethod(standard: "TRACE") }
  /// CONNECT.
  public static var connect: RequestMethod { RequestMethod(standard: "CONNECT") }

  /// Whether sending it twice has the effect of sending it once (RFC 9110 §9.2.2).
  public var isIdempotent: Bool {
    self == .get || self == .head || self == .put || self == .delete || self == .options || self == .trace
  }

  /// The method's name.
  public var description: String { rawValue.printable }

  /// Compares the names.
  public static func == (left: RequestMethod, right: RequestMethod) -> Bool {
    left.rawValue == right.rawValue
  }
}
