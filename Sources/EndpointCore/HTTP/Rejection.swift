/// Why a response was not accepted.
public struct ResponseProblem: Hashable, Sendable, CustomStringConvertible {
  /// The problem's name.
  public let description: String

  /// The status is not one that the endpoint accepts.
  public static let status: ResponseProblem = ResponseProblem(description: "status")
  /// The `Content-Type` is not one that the endpoint accepts.
  public static let mediaType: ResponseProblem = ResponseProblem(description: "mediaType")
  /// The body is empty, and the payload cannot be.
  public static let emptyBody: ResponseProblem = ResponseProblem(description: "emptyBody")
  /// The body does not decode as the payload.
  public static let decoding: ResponseProblem = ResponseProblem(description: "decoding")
}

/// The part of a `ResponseError` that does not depend on the server's error type.
package struct Rejection: Error, CustomStringConvertible {
  package let problem: ResponseProblem
  package let message: String
  package let cause: (any Error)?
  /// Whether the body is a complaint, and not data that merely has the wrong shape.
  package let quotesServer: Bool

  package init(
    problem: ResponseProblem, message: String, cause: (any Error)? = nil, quotesServer: Bool = false
  ) {
    (self.problem, self.message, self.cause, self.quotesServer) = (problem, message, cause, quotesServer)
  }

  package var description: String { message }
}
