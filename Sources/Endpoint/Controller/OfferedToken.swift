import EndpointCore

/// The transport's token as a subclass is given it. An override may copy it into the endpoint or the request.
struct OfferedToken {
  private let value: String
  /// The endpoint had the same value before the override ran, so that is no copy.
  private let isEndpointsOwn: Bool

  init(_ value: String, besideHeaders headers: [String: String]) {
    self.value = value
    isEndpointsOwn = Self.name(of: value, in: headers) != nil
  }

  func nameOfCopy(in headers: [String: String]) -> String? {
    isEndpointsOwn ? nil : Self.name(of: value, in: headers)
  }

  func removeCopy(from headers: inout HeaderFields) {
    if !isEndpointsOwn, headers["Authorization"] == value { headers["Authorization"] = nil }
  }

  private static func name(of value: String, in headers: [String: String]) -> String? {
    headers.first { $0.value == value && $0.key.equalsIgnoringCase("Authorization") }?.key
  }
}
