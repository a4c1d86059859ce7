import EndpointCore
import Foundation

/// A bearer token. Its description does not hold it.
public struct AccessToken: Sendable, CustomStringConvertible, CustomReflectable {
  /// The token, without the word "Bearer".
  public let value: String
  /// How long it is valid for, from when it was made. Nil keeps it until a 401.
  public let expiresIn: Duration?
  /// When to ask the source again, if not shortly before the expiry.
  var renewAfter: Duration?

  /// A token with a lifetime, or one that lasts until a 401.
  public init(_ value: String, expiresIn: Duration? = nil) {
    self.value = value
    self.expiresIn = expiresIn
  }

  /// A token that is valid until a date.
  public init(_ value: String, expiresAt date: Date) {
    self.init(value, expiresIn: Duration(clampingSeconds: date.timeIntervalSinceNow))
  }

  /// A fixed text.
  public var description: String { "AccessToken(REDACTED)" }
  /// Hides the token from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  func asHeader() throws(TransportError) -> RenewedValue<String>.Fetched {
    let token = value.bareToken
    guard !token.isEmpty, !token.utf8.contains(where: \.isControl) else {
      throw .invalidRequest("the token source gave a token that is empty or holds a control character")
    }
    return .init("Bearer " + token, expiresIn: expiresIn, renewAfter: renewAfter)
  }
}
