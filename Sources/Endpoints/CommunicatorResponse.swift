import EndpointCore

/// A 2xx response, unpacked.
public struct CommunicatorResponse<Body> {
  /// What `unpack(data:)` returned.
  public let body: Body
  /// The status.
  public let code: Int
  /// The headers, found in any letter case.
  public let headers: HeaderFields

  /// Makes a response.
  public init(body: Body, code: Int, headers: HeaderFields = HeaderFields()) {
    self.body = body
    self.code = code
    self.headers = headers
  }

  /// Makes a response with headers from a dictionary.
  @_disfavoredOverload
  public init(body: Body, code: Int, headers: [String: String]) {
    self.init(body: body, code: code, headers: HeaderFields(headers))
  }
}

extension CommunicatorResponse: Sendable where Body: Sendable {}
extension CommunicatorResponse: Equatable where Body: Equatable {}
