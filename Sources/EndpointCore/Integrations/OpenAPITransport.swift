#if OpenAPI
  public import Foundation
  public import HTTPTypes
  public import OpenAPIRuntime

  /// Lets a client from swift-openapi-generator use a transport of ours, with its TLS, timeouts, tokens and retries.
  ///
  /// Bodies stream both ways. An operation that accepts only JSON is loaded whole, as the generated code needs all of it.
  ///
  /// Such an operation is under `maxBodyBytes` and the default `total`. A request's body is retried if it can be
  /// iterated more than once, as generated JSON can. The operation's id is its route.
  ///
  /// Any status is passed to the generated client, unless `retrying` would repeat it and the body could be read
  /// only once. Of one that is not 2xx the first 1 MiB is kept, and reading past that throws.
  public struct OpenAPITransport: ClientTransport {
    private let bridge: GeneratedClientBridge

    /// Makes the transport.
    ///
    /// - Parameters:
    ///   - transport: A `CurlTransport`, a decorator around one, or a test double.
    ///   - options: Options for each operation, merged over the transport's.
    public init(_ transport: any HTTPTransport, options: TransferOptions = TransferOptions()) {
      bridge = GeneratedClientBridge(transport: transport, options: options)
    }

    /// Sends one operation's request. Any status is a response.
    public func send(_ request: HTTPRequest, body: HTTPBody?, baseURL: URL, operationID: String) async throws
      -> (HTTPResponse, HTTPBody?)
    {
      var headers = HeaderFields()
      for field in request.headerFields { headers.add(field.name.rawName, field.value) }
      var upload: RequestBody?
      if let body {
        let length: Int64? = if case .known(let count) = body.length { count } else { nil }
        upload = try await GeneratedClientBridge.body(
          body, length: length, isRepeatable: body.iterationBehavior == .multiple)
      }
      let reply = try await bridge.send(
        request.method.rawValue, baseURL: baseURL, target: request.path ?? "", headers: headers, body: upload,
        operation: operationID)
      var response = HTTPResponse(status: HTTPResponse.Status(code: reply.statusCode))
      for field in reply.headers {
        if let name = HTTPField.Name(field.name) {
          response.headerFields.append(HTTPField(name: name, value: field.value))
        }
      }
      return (
        response,
        reply.body.map {
          HTTPBody($0, length: reply.length.map { .known($0) } ?? .unknown, iterationBehavior: .single)
        }
      )
    }
  }
#endif
