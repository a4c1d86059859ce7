import EndpointCore

/// Why a communicator's request failed. Its text holds no secret.
public enum CommunicatorError: Error, Sendable {
  /// A status outside 200..<300.
  public enum ErrorReason: Sendable, Equatable {
    /// A status below 500, with the first 1 MiB of its body.
    case clientError(code: Int, data: Data)
    /// A status of 500 or more.
    case serverError(code: Int)
  }

  /// The base URL is not http or https, or the path has a line break or a `.` or `..` segment.
  case invalidURL
  /// The transporter's response is not HTTP.
  case unsupportedResponse
  /// The server answered with a status outside 200..<300.
  case unacceptableStatusCode(ErrorReason)
  /// `pack()` threw.
  case packingError(underlyingError: any Error)
  /// `unpack(data:)` threw.
  case unpackingError(underlyingError: any Error)
  /// No usable response came. From this package's transports, the underlying error is a `TransportError`.
  case networkError(underlyingError: any Error)
}

extension CommunicatorError: CustomStringConvertible, CustomDebugStringConvertible, LocalizedError {
  /// The cause.
  public var description: String {
    switch self {
    case .invalidURL:
      "invalid URL: the base must be http or https, and the path have no line break and no . or .. segment"
    case .unsupportedResponse: "the response is not HTTP"
    case .unacceptableStatusCode(.clientError(let code, _)), .unacceptableStatusCode(.serverError(let code)):
      "the server answered \(code)"
    case .packingError(let error): "cannot pack the body: \(Self.text(of: error))"
    case .unpackingError(let error): "cannot unpack the body: \(Self.text(of: error))"
    case .networkError(let error): Self.text(of: error)
    }
  }

  /// The same as ``description``.
  public var debugDescription: String { description }
  /// The same as ``description``.
  public var errorDescription: String? { description }

  /// Foundation's own texts quote URLs and values.
  private static func text(of error: any Error) -> String {
    switch error {
    case let error as DecodingError: JSONCoding.explain(error)
    case let error as URLError: "URLError \(error.code.rawValue)"
    case is EncodingError: "a value cannot be encoded"
    default: "\(error)"
    }
  }
}

extension CommunicatorError {
  /// Any error that came out of the pipeline, as the case that a caller expects.
  package init(_ error: any Error) {
    let own = error as? CommunicatorError ?? (error as? TransportError)?.underlyingError as? CommunicatorError
    self = own ?? .networkError(underlyingError: error)
  }

  /// A transporter's failure, classified so that events and retries work for it too.
  package var transportError: TransportError {
    var kind = TransportError.Kind.invalidResponse
    if case .networkError(let cause) = self {
      if let error = cause as? TransportError { return error }
      switch (cause as? URLError)?.code {
      case .notConnectedToInternet?: kind = .unreachable
      case .timedOut?, .cannotConnectToHost?, .cannotFindHost?, .dnsLookupFailed?: kind = .notResponding
      case .cancelled?: kind = .cancelled
      default: kind = .interrupted
      }
    }
    return TransportError(kind: kind, message: description, causedBy: self)
  }
}

extension CommunicatorError: StatusFailure {
  package var refusedStatus: Int? {
    switch self {
    case .unacceptableStatusCode(.clientError(let code, _)), .unacceptableStatusCode(.serverError(let code)):
      code
    default: nil
    }
  }
}
