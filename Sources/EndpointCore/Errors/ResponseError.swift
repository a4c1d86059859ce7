import Foundation

/// A response that arrived but is not what the endpoint expects: by its status, its media type or its body.
///
/// Catch ``ResponseFailure`` unless you need ``serverError``.
public struct ResponseError<ServerError: EndpointServerError>: ResponseFailure, Sendable {
  /// The response's status.
  public let statusCode: Int
  /// The response's headers.
  public let headers: HeaderFields
  /// The response's body. Of an error status, the first 1 MiB is kept.
  public let body: Data
  /// The body of an error status, decoded, if it has that shape.
  public let serverError: ServerError?
  /// What was wrong with the response.
  public let problem: ResponseProblem
  /// The `DecodingError`, when the body did not decode. Its text may quote the body.
  public let underlyingError: (any Error)?
  /// The request's URL, redacted.
  public let url: String
  /// The hop that answered, redacted, if redirects had led away from ``url``.
  public let redirectedURL: String?
  /// The timings of the attempt that gave this response.
  public let metrics: TransferMetrics
  /// The server's own explanation of an error status, if it gives one: at most 300 characters, with the
  /// request's secrets masked. It is safe to log.
  ///
  /// It is found in problem+json, and in keys such as `message`, `detail`, `error_description` and a nested `error`
  /// or `errors`. It is also found in `WWW-Authenticate`, in XML, in a page's title, in a form, and in plain text of up to 1 KiB.
  public let serverReason: String?
  /// The request, the cause, and ``serverReason``. It holds no other part of the body.
  public let description: String

  package init(
    _ rejection: Rejection, of response: TransportResponse, to request: TransportRequest,
    decoder: (any JSONBodyDecoder)? = nil
  ) {
    statusCode = response.statusCode
    headers = response.headers
    body = response.body
    problem = rejection.problem
    underlyingError = rejection.cause.map(JSONDiagnosis.original)
    url = request.redactedURL
    redirectedURL = response.redirectedURL?.redacted(by: request.redactionRule)
    metrics = response.metrics
    // The default type names its keys itself, whatever the client's are.
    let decoder = ServerError.self == EndpointDefaultServerError.self ? nil : decoder
    serverError =
      rejection.quotesServer
      ? try? response.headers.providingCharset {
        try JSONCoding.decode(
          ServerError.self, from: response.body, using: decoder ?? JSONCoding.plainDecoder,
          explainsFailure: false)
      } : nil
    // A type of the user's own knows this server best.
    let known =
      ServerError.self == EndpointDefaultServerError.self
      ? nil : serverError.flatMap { ServerReason.join([$0.error, $0.reason ?? $0.detail]) }
    serverReason = rejection.quotesServer ? response.quotedReason(known, to: request) : nil
    let cause = (rejection.message + (serverReason.map { " (\($0))" } ?? ""))
      .adding(
        sentence: response.maskedCauseNote(to: request)
          ?? OriginCrossing.note(on: response, to: request, from: nil))
    description =
      "\(describeRequest(request.method, url, redirectedTo: redirectedURL)): \(cause.adding(sentence: response.attemptsNote))"
  }
}

extension ResponseError: CustomStringConvertible, CustomDebugStringConvertible, LocalizedError {
  /// The same as ``description``.
  public var debugDescription: String { description }
  /// The same as ``description``.
  public var errorDescription: String? { description }
}

extension Rejection {
  /// Nil for an error that is not about the body, such as one of the user's own.
  package init?(_ error: any Error, decoding what: String) {
    if let error = error as? DecodingError {
      self.init(
        problem: .decoding, message: "cannot decode \(what): \(JSONCoding.explain(error))", cause: error)
    } else if let rejection = error as? Rejection {
      self = rejection
    } else {
      return nil
    }
  }
}

/// A front's error that may stand for a status which was not accepted.
package protocol StatusFailure: Error {
  var refusedStatus: Int? { get }
}

extension ResponseError: StatusFailure {
  package var refusedStatus: Int? { problem == .status ? statusCode : nil }
}
