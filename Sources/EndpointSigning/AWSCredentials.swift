import EndpointCore
import Foundation

/// An access key for AWS, or for a store that speaks S3. Its description holds no part of it.
public struct AWSCredentials: Sendable, Equatable, CustomStringConvertible, CustomReflectable {
  let accessKeyID: String
  let secretAccessKey: String
  let sessionToken: String?
  let expiry: Date?

  /// A key, with the token and the expiry that a temporary one has. Blanks around each part are dropped.
  public init(
    accessKeyID: String, secretAccessKey: String, sessionToken: String? = nil, expiresAt expiry: Date? = nil
  ) {
    self.accessKeyID = accessKeyID.trimmingPasteMarks
    self.secretAccessKey = secretAccessKey.trimmingPasteMarks
    self.sessionToken = sessionToken.map(\.trimmingPasteMarks).flatMap { $0.isEmpty ? nil : $0 }
    self.expiry = expiry
  }

  /// Reads `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, if it is set, `AWS_SESSION_TOKEN`.
  ///
  /// - Throws: A `ConfigurationError` that names each variable that is missing.
  public init(environment: [String: String]) throws {
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    let values = names.map { environment[$0]?.unquoted ?? "" }
    try ConfigurationError.check(
      zip(names, values).filter { $1.isEmpty }.map { ConfigurationError.Problem($0.0, "it is not set") })
    self.init(
      accessKeyID: values[0], secretAccessKey: values[1],
      sessionToken: environment["AWS_SESSION_TOKEN"]?.unquoted)
  }

  /// A fixed text.
  public var description: String { "AWSCredentials(REDACTED)" }
  /// Hides the key from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  func validate() throws(TransportError) {
    guard accessKeyID.fitsInScope, !secretAccessKey.isEmpty,
      sessionToken?.utf8.contains(where: \.isControl) != true
    else {
      throw .invalidRequest(
        "the AWS access key, its secret or its token is empty or has an illegal character")
    }
  }
}

extension String {
  /// Whether it can stand between the slashes of a credential's scope.
  var fitsInScope: Bool { !isEmpty && utf8.allSatisfy { $0 > 0x20 && $0 < 0x7F && $0 != "/" && $0 != "," } }
}
