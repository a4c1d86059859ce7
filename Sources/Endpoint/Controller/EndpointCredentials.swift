import EndpointCore
import EndpointTransport

/// Who a client is. Its credentials go only to its base URL's origin, and a call's own `Authorization` wins.
///
/// ```swift
/// let grafana = try EndpointClient(baseURL: "https://grafana.internal", credentials: .basic(user: "ops", password: "secret"))
/// let cluster = try EndpointClient(baseURL: "https://kubernetes.default.svc", credentials: .token(.file("/run/secrets/token")))
/// ```
public struct EndpointCredentials: Sendable, CustomStringConvertible, CustomReflectable {
  private enum Kind {
    case basic(user: String, password: String)
    case bearer(String)
    case source(TokenSource)
  }

  private let kind: Kind

  /// HTTP Basic, as UTF-8. It is sent with each request, without waiting for a challenge.
  ///
  /// Line breaks at the ends of either part are dropped. A user name cannot hold a colon.
  public static func basic(user: String, password: String) -> EndpointCredentials {
    EndpointCredentials(kind: .basic(user: user, password: password))
  }

  /// A bearer token that does not change. Blanks at its ends, and a leading "Bearer", are dropped.
  public static func bearer(_ token: String) -> EndpointCredentials {
    EndpointCredentials(kind: .bearer(token))
  }

  /// Bearer tokens from a source, such as a file or an OAuth server. They are renewed in time, and after a 401.
  public static func token(_ source: TokenSource) -> EndpointCredentials {
    EndpointCredentials(kind: .source(source))
  }

  /// The same for tokens that your own code fetches.
  public static func token(_ fetch: @escaping @Sendable () async throws -> AccessToken) -> EndpointCredentials
  {
    token(TokenSource { _, _ in try await fetch() })
  }

  /// A fixed text.
  public var description: String { "EndpointCredentials(REDACTED)" }

  /// Hides the secrets from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  var source: TokenSource? { if case .source(let source) = kind { source } else { nil } }

  /// A client's default headers, with these credentials if they never change.
  func added(to headers: [String: String], for base: RequestURL) throws(TransportError) -> [String: String] {
    guard base.userInfo == nil, !headers.keys.contains(where: "Authorization".equalsIgnoringCase) else {
      throw .invalidRequest(
        "the client has credentials, and others in its \(base.userInfo == nil ? "headers" : "baseURL"). Give only one."
      )
    }
    var headers = headers
    switch kind {
    case .basic(let user, let password):
      headers["Authorization"] = try basicAuthorization(user: user, password: password)
    case .bearer(let token):
      guard !token.bareToken.isEmpty else { throw .invalidRequest("the bearer token is empty") }
      headers["Authorization"] = "Bearer " + token.bareToken
    case .source: break
    }
    return headers
  }
}
