/// The JSON that a server sends with an error status.
public protocol EndpointServerError: Codable, Equatable, Sendable {
  /// The error's short name. It appears in a ``ResponseError``'s text.
  var error: String? { get }
  /// Why it happened. It appears in a ``ResponseError``'s text.
  var reason: String? { get }
  /// Anything further, such as a link.
  var detail: String? { get }
}

/// A server error with the keys `error`, `reason` and `detail`.
public struct EndpointDefaultServerError: EndpointServerError {
  /// The error's short name.
  public let error: String?
  /// Why it happened.
  public let reason: String?
  /// Anything further.
  public let detail: String?

  /// Makes an error from its parts.
  public init(error: String? = nil, reason: String? = nil, detail: String? = nil) {
    self.error = error
    self.reason = reason
    self.detail = detail
  }

  /// Reads the keys that hold text. Servers also send `"error": true`, or an object there.
  public init(from decoder: any Decoder) throws {
    let object = try decoder.container(keyedBy: CodingKeys.self)
    error = try? object.decode(String.self, forKey: .error)
    reason = try? object.decode(String.self, forKey: .reason)
    detail = try? object.decode(String.self, forKey: .detail)
  }
}
