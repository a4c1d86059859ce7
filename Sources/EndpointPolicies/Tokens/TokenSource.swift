import EndpointCore
import Foundation

/// A ready-made way to get tokens, for a client's `credentials: .token(…)` or a transport's `authorizing`.
public struct TokenSource: Sendable {
  /// Gets the transport that is being decorated, and the options of a client that has its own beside those.
  package let fetch: @Sendable (any HTTPTransport, TransferOptions) async throws -> AccessToken

  package init(fetch: @escaping @Sendable (any HTTPTransport, TransferOptions) async throws -> AccessToken) {
    self.fetch = fetch
  }

  /// A token in a file that something else rotates, such as a Kubernetes service account's.
  ///
  /// The file is read again after a second, and on a 401. While it is missing or empty, the last token is used.
  public static func file(_ path: String) -> TokenSource {
    TokenSource { _, _ in
      let data = try await WorkerExecutor.secrets.perform { try OpenFile(path).readAll(limit: 1 << 20) }
      let isUTF16 = data.starts(with: [0xFF, 0xFE]) || data.starts(with: [0xFE, 0xFF])
      let text = String(bytes: isUTF16 ? data.dropFirst(2).filter { $0 != 0 } : Array(data))
      var words = text.unicodeScalars.split { $0.properties.isWhitespace || $0 == "\u{FEFF}" }.map(
        String.init)
      if words.count == 2 && words[0].equalsIgnoringCase("Bearer") { words.removeFirst() }
      guard words.count == 1 else {
        throw TransportError(
          kind: .file, message: "the token file \(path.printable) holds \(words.count) words, not one token")
      }
      var token = AccessToken(words[0])
      token.renewAfter = .milliseconds(900)
      return token
    }
  }

  /// The OAuth 2 client credentials grant (RFC 6749 §4.4). It follows no redirect.
  ///
  /// The client authenticates with HTTP Basic, or in the form if `sendsSecretInBody`. `parameters` adds form
  /// fields such as `audience`. A refusal throws `ResponseError<EndpointDefaultServerError>`.
  ///
  /// The reply may be JSON or a form, and of any `token_type` that needs no proof of possession.
  public static func clientCredentials(
    tokenURL: URL, clientID: String, clientSecret: String, scopes: [String] = [],
    parameters: [String: String] = [:],
    sendsSecretInBody: Bool = false, options: TransferOptions = TransferOptions()
  ) -> TokenSource {
    TokenSource {
      [clientID = clientID.trimmingLineBreaks, clientSecret = clientSecret.trimmingLineBreaks]
      transport, inherited in
      var form = parameters.merging(["grant_type": "client_credentials"]) { $1 }
      if !scopes.isEmpty { form["scope"] = scopes.joined(separator: " ") }
      if sendsSecretInBody { form.merge(["client_id": clientID, "client_secret": clientSecret]) { $1 } }
      var request = TransportRequest(
        method: .post, url: try RequestURL(tokenURL), headers: ["Accept": MediaType.json], body: .form(form),
        options: options.merged(over: inherited))
      request.options.followsRedirects = false
      request.options.isSafeToRepeat = true
      request.markAsCredentialFetch()
      request.adopt(transport.transportContext)
      if !sendsSecretInBody {
        // Both are form-encoded first (§2.3.1).
        request.setBasicAuthorization(
          [clientID, clientSecret].map(PercentEncoding.component.encode).joined(separator: ":").utf8)
      }
      return try TokenReply.token(in: try await transport.send(request), to: request)
    }
  }
}
