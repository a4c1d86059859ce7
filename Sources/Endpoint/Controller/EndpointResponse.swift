import EndpointCore

/// A payload, with what else the server said.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://shop.internal/v1")
/// let response: EndpointResponse<[String]> = try await api.get("plans")
/// print(response.payload, response.statusCode, response.headers["ETag"] ?? "")
/// ```
public struct EndpointResponse<Payload> {
  /// The parsed body.
  public let payload: Payload
  /// The status. A resumed download has 200, and one that was up to date has 304.
  public let statusCode: Int
  /// The headers.
  public let headers: HeaderFields
  /// The bytes that the payload was parsed from. A download has none here.
  public let body: Data
  /// The fields that came after the body, if the server sent any.
  public let trailers: HeaderFields
  /// Whether `TransferOptions.truncateBodyAt` cut the body.
  public let isTruncated: Bool
  /// The URL that answered: where the last redirect led, or else the one asked for. Its `description` is redacted.
  public let url: RequestURL
  /// Where the last redirect led, if there was one.
  public let redirectedURL: RequestURL?
  /// The last attempt's timings and connection.
  public let metrics: TransferMetrics

  init(_ payload: Payload, from response: TransportResponse, to request: TransportRequest) {
    url = response.redirectedURL ?? request.url
    self.payload = payload
    statusCode = response.statusCode
    headers = response.headers
    body = response.body
    trailers = response.trailers
    isTruncated = response.isTruncated
    redirectedURL = response.redirectedURL
    metrics = response.metrics
  }
}

extension EndpointResponse: Sendable where Payload: Sendable {}
