import EndpointCore

extension EndpointController {
  /// Sends a provider's request and decodes the JSON answer. `Data` gives the bytes, of any type.
  public nonisolated(nonsending) func load<Payload: Decodable>(
    _ provider: some EndpointType, as type: Payload.Type = Payload.self,
    options: TransferOptions = TransferOptions()
  ) async throws -> Payload {
    let request = provider.endpoint?.providedRequest
    return try await load(try ProvidedEndpoint<Payload>(request, from: provider, base: nil, options: options))
  }

  /// Sends a provider's request for `baseURL`, or else the default server, and decodes the JSON answer.
  public nonisolated(nonsending) func load<Payload: Decodable>(
    _ provider: some BaseURLEndpointType, baseURL: URL? = nil, as type: Payload.Type = Payload.self,
    options: TransferOptions = TransferOptions()
  ) async throws -> Payload {
    guard let base = baseURL ?? defaultServerUrl else {
      throw TransportError.invalidRequest(
        "there is no server: pass a baseURL, or set the controller's defaultServerUrl")
    }
    let request: URLRequest? = provider.requestWithBaseURL(baseURL: base)
    return try await load(
      try ProvidedEndpoint<Payload>(request, from: provider, base: base, options: options))
  }
}

/// A provider's request as an endpoint, so that it takes the same way as any other.
private final class ProvidedEndpoint<Payload: Decodable>: CodableEndpoint<Payload> {
  private let request: URLRequest

  init(_ request: URLRequest?, from provider: Any, base: URL?, options: TransferOptions) throws {
    guard let request else {
      // Building it again gives the reason.
      _ = try (provider as? any MethodProviderType)?.providedRequest(base: base)
      throw TransportError.invalidRequest("\(type(of: provider)) gave no request")
    }
    self.request = request
    super.init(serverUrl: request.url, mimeTypes: Payload.self == Data.self ? [] : nil, options: options)
  }

  override func urlRequest(page: Int, extraHeaders: [String: String]) -> URLRequest? {
    var request = request
    let defaults = extraHeaders.merging(mimeTypes.map { ("Accept", $0) }) { own, _ in own }
    for (name, value) in defaults where request.value(forHTTPHeaderField: name) == nil {
      request.setValue(value, forHTTPHeaderField: name)
    }
    return request
  }

  override func parse(data: Data, page: Int) throws -> Payload {
    if Payload.self == Data.self, let bytes = data as? Payload { return bytes }
    return try super.parse(data: data, page: page)
  }
}
