import EndpointCore
import Foundation

/// A token endpoint's answer (RFC 6749 §5), in the forms that servers really give it.
struct TokenReply: Decodable {
  /// A value that may be text or a number. Anything else counts as absent.
  private struct Field: Decodable {
    let text: String?

    init(from decoder: any Decoder) {
      text = (try? String(from: decoder)) ?? (try? Double(from: decoder))?.description
    }
  }

  /// Tokens of these types need a proof of possession, and are useless as a bearer's.
  private static let provenTypes: Set<String> = ["mac", "dpop", "pop", "n_a", "basic"]
  /// By name, in lower case and without underscores.
  private let fields: [String: String]

  init(from decoder: any Decoder) throws {
    self.init(try [String: Field](from: decoder).sorted { $0.key < $1.key }.map { ($0.key, $0.value.text) })
  }

  private init(_ pairs: [(name: String, value: String?)]) {
    let present = pairs.compactMap { name, value in
      value.flatMap { $0.isEmpty ? nil : (name.lowercased().filter { $0 != "_" }, $0) }
    }
    fields = Dictionary(present) { $1 }
  }

  static func token(in response: TransportResponse, to request: TransportRequest) throws -> AccessToken {
    do {
      if let rejection = request.rejection(of: response) { throw rejection }
      return try parse(response).token(in: response)
    } catch {
      guard let rejection = Rejection(error, decoding: "the token") else { throw error }
      throw ResponseError<EndpointDefaultServerError>(rejection, of: response, to: request)
    }
  }

  /// The bytes decide, as the `Content-Type` of such replies is often wrong.
  private static func parse(_ response: TransportResponse) throws -> TokenReply {
    let text = String(bytes: response.body).trimmingPasteMarks
    guard text.utf8.first?.isLetter == true, text.contains("=") else {
      return try response.headers.providingCharset {
        try JSONCoding.decode(TokenReply.self, from: response.body)
      }
    }
    // A plus in a token is far more likely to be base64 than a space.
    return TokenReply(PercentEncoding.fields(ofForm: text.replacing("+", with: "%2B")))
  }

  private func token(in response: TransportResponse) throws -> AccessToken {
    // Container registries call it "token".
    guard let value = fields["accesstoken"] ?? fields["token"] else {
      throw Rejection(
        problem: .decoding,
        message: "the server answered \(response.statusCode), but access_token is missing", quotesServer: true
      )
    }
    if let type = fields["tokentype"], Self.provenTypes.contains(type.trimmingPasteMarks.lowercased()) {
      throw Rejection(problem: .decoding, message: "the token_type is \(type.printable), not Bearer")
    }
    let seconds = fields["expiresin"].flatMap { Double($0.trimmingPasteMarks) }
    return AccessToken(value, expiresIn: seconds.flatMap { $0 > 0 ? Duration(clampingSeconds: $0) : nil })
  }
}
