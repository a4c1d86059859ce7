import EndpointCore

/// An endpoint whose response is JSON.
///
/// ```swift
/// struct Order: Decodable { let id: Int }
///
/// let api = try EndpointClient(baseURL: "https://shop.internal/v1")
/// print(try await api.load(CodableEndpoint<Order>(pathPrefix: "orders", objId: "17")).id)
/// ```
open class CodableEndpoint<Payload: Decodable>: Endpoint<Payload> {
  /// Decodes the body. An empty one is nil for an optional payload, and fine for a type with no fields.
  open override func parse(data: Data, page: Int = 1) throws -> Payload {
    try JSONCoding.decode(
      Payload.self, from: data,
      using: extras.coders.decoder ?? Coders.ofClient.decoder(formatter: dateFormatter))
  }

  override var isLibraryClass: Bool { type(of: self) == CodableEndpoint.self }
}

extension DateFormatter {
  /// A new formatter for dates such as `2024-01-02T03:04:05.678Z`, in any locale.
  public static var iso8601Full: DateFormatter {
    let formatter = DateFormatter()
    formatter.locale = Locale(identifier: "en_US_POSIX")
    formatter.calendar = Calendar(identifier: .iso8601)
    formatter.timeZone = TimeZone(secondsFromGMT: 0)
    formatter.dateFormat = "yyyy-MM-dd'T'HH:mm:ss.SSSZZZZZ"
    return formatter
  }
}
