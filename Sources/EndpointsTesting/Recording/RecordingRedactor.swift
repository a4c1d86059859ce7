import EndpointCore
import Foundation

/// Takes the secrets out of exchanges, and leaves what a replay needs.
struct RecordingRedactor {
  private var finder: SecretFinder

  init(secretNames: Set<String>) { finder = SecretFinder(wholeNames: secretNames) }

  var knownCount: Int { finder.knownCount }

  mutating func describe(_ request: TransportRequest) -> RecordedExchange {
    var hidden = HiddenValues()
    hidden.add(request)
    finder.hide(namesOf: request)
    finder.learn(hidden.secrets(by: finder))
    let query =
      request.url.query.map {
        "?" + finder.redacted(query: $0) { "\(redactionMask)-\(shortDigest($0.utf8))" }
      } ?? ""
    let path =
      request.hidesPath
      ? Route.segments(of: request.url.path).map { _ in "/" + redactionMask }.joined()
      : maskingTokens(in: finder.masked(request.url.path))
    return RecordedExchange(
      method: request.method.rawValue, url: request.url.origin.description + path + query,
      requestDigest: request.body?.data.map { shortDigest($0) })
  }

  mutating func add(_ response: TransportResponse, body: Data, to exchange: inout RecordedExchange) {
    finder.learn(response.hiddenValues.secrets(by: finder))
    let clean = finder.redacted(body: Array(body), headers: response.headers)
    exchange.status = response.statusCode
    exchange.headers = response.headers.map(line)
    exchange.trailers = response.trailers.isEmpty ? nil : response.trailers.map(line)
    exchange.text = String(validating: clean, as: UTF8.self)
    exchange.base64 = exchange.text == nil ? Data(clean) : nil
    exchange.isTruncated = response.isTruncated ? true : nil
  }

  /// Masks what has turned out to be a secret since the exchange was described.
  func update(_ exchange: inout RecordedExchange) {
    exchange.text = exchange.text.map(finder.masked(body:))
    exchange.headers = exchange.headers?.map(finder.masked(_:))
  }

  /// What looks like a token may be an id, so its digest is kept to tell requests apart.
  private func maskingTokens(in path: String) -> String {
    path.split(separator: "/", omittingEmptySubsequences: false).map { segment in
      PathTokens.find(in: String(segment)).isEmpty
        ? String(segment)
        : "\(redactionMask)-\(shortDigest(String(bytes: PercentEncoding.decode(segment)).utf8))"
    }.joined(separator: "/")
  }

  private func line(_ field: HeaderFields.Field) -> String {
    let value =
      field.name.equalsIgnoringCase("Set-Cookie")
      ? field.value.prefix { $0 != "=" } + "=" + redactionMask + field.value.drop { $0 != ";" }
      : finder.isSecret(field.name)
        ? SecretFinder.standIn(shapedLike: field.value, number: 0) ?? redactionMask
        : field.isHarmless ? field.value : finder.masked(finder.redactedURLs(in: field.value))
    return "\(field.name): \(value)"
  }

}
