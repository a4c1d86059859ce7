import EndpointCore
import Foundation

/// One way in which a server offers to take credentials, from `WWW-Authenticate` (RFC 9110 §11.6.1).
///
/// ```swift
/// let challenge = AuthenticationChallenge.list(in: #"Bearer realm="https://auth.internal/token", scope="pull""#)[0]
/// print(challenge.scheme, challenge["scope"] ?? "")  // bearer pull
/// ```
public struct AuthenticationChallenge: Hashable, Sendable {
  /// What a hook answers with. Its description holds no secret.
  public struct Answer: Sendable, CustomStringConvertible, CustomReflectable {
    let makeHeader: @Sendable () throws -> RenewedValue<String>.Fetched

    /// A bearer token.
    public static func bearer(_ token: AccessToken) -> Answer { Answer { try token.asHeader() } }

    /// A name and a password, in UTF-8 (RFC 7617).
    public static func basic(username: String, password: String) -> Answer {
      Answer {
        guard !username.contains(":") else {
          throw TransportError.invalidRequest("a Basic username cannot hold a colon")
        }
        let pair = username.trimmingLineBreaks + ":" + password.trimmingLineBreaks
        return .init("Basic " + Data(pair.utf8).base64EncodedString(), expiresIn: nil)
      }
    }

    /// The whole value of `Authorization`, for any other scheme whose value serves more than one request.
    public static func authorization(_ value: String, expiresIn: Duration? = nil) -> Answer {
      Answer { .init(value.trimmingPasteMarks, expiresIn: expiresIn) }
    }

    /// A fixed text.
    public var description: String { "Answer(REDACTED)" }
    /// Hides the credentials from `dump`.
    public var customMirror: Mirror { Mirror(self, children: []) }
  }

  /// The scheme in lower case, such as `bearer`.
  public let scheme: String
  /// The parameters, unquoted, by their names in lower case. Of one that is repeated, the first counts.
  public private(set) var parameters: [String: String] = [:]
  /// The single word that some schemes have in place of parameters.
  public private(set) var token: String?

  /// A parameter, by its name in any letter case.
  public subscript(name: String) -> String? { parameters[name.lowercased()] }

  /// The challenges of a response, in order.
  public static func list(in headers: HeaderFields) -> [AuthenticationChallenge] {
    headers.values(for: "WWW-Authenticate").flatMap { list(in: $0) }
  }

  /// The challenges of one header's value. What cannot be read is left out.
  public static func list(in value: String) -> [AuthenticationChallenge] {
    var challenges: [AuthenticationChallenge] = []
    var scanner = HeaderScanner(value)
    while scanner.skipSeparators() {
      let name = scanner.token().lowercased()
      scanner.skipBlanks()
      if name.isEmpty {
        scanner.skipItem()
      } else if scanner.skip("=") {
        scanner.skipBlanks()
        let value = scanner.value()
        if let last = challenges.indices.last, challenges[last].parameters[name] == nil {
          challenges[last].parameters[name] = value
        }
      } else {
        challenges.append(AuthenticationChallenge(scheme: name, token: token68(from: &scanner)))
      }
    }
    return challenges
  }

  /// The part that says which credential is wanted, without what differs from one refusal to the next.
  var lastingPart: AuthenticationChallenge {
    var bare = self
    bare.parameters = parameters.filter {
      !["error", "nonce", "opaque", "stale"].contains($0.key) && !$0.key.hasPrefix("error_")
    }
    return bare
  }

  private static func token68(from scanner: inout HeaderScanner) -> String? {
    var ahead = scanner
    let word = ahead.take { $0.isLetter || $0.isDigit || "-._~+/".utf8.contains($0) }
    let padding = ahead.take { $0 == "=" }
    ahead.skipBlanks()
    guard !word.isEmpty, ahead.isAtItemEnd else { return nil }
    scanner = ahead
    return word + padding
  }
}
