import Foundation

/// The values of a request that its redaction hides, and that a server may echo.
package struct HiddenValues: Sendable {
  package struct Value: Hashable, Sendable {
    package enum Source: Hashable, Sendable {
      /// User info, a secret path, a cookie from the jar, or a body's field with a secret's name.
      case credentials
      /// It only looks like a token, and may be an id that responses repeat.
      case path
      case header(String)
      /// Of a query or a form.
      case parameter(String)
    }

    package let source: Source
    package let text: String
  }

  private static let maxBodyBytes: Int = 1 << 20
  private var requests: [TransportRequest] = []
  private var others: [String] = []

  package init() {}

  /// Nothing is read from it until the values are asked for.
  package mutating func add(_ request: TransportRequest) { requests.append(request) }

  package mutating func add(_ texts: [String]) { others += texts }

  /// Of a body that is no form, only the secrets are listed.
  package func values(by finder: SecretFinder) -> Set<Value> {
    var values = Set(others.map { Value(source: .credentials, text: $0) })
    // Hops and attempts repeat one body, which is searched once.
    var bodies: [[Data]] = []
    for request in requests + requests.flatMap(\.load.earlierHops) {
      for field in request.headers where !field.isHarmless || finder.isSecret(field.name) {
        values.formUnion(
          Self.parts(ofHeader: field.value).map { Value(source: .header(field.name), text: $0) })
      }
      var texts: [String] = []
      if let userInfo = request.url.userInfo {
        texts += Self.parts(ofCredentials: PercentEncoding.decode(userInfo))
      }
      if request.hidesPath {
        texts += request.url.path.split(separator: "/").flatMap {
          [String($0), String(bytes: PercentEncoding.decode($0))]
        }
      }
      values.formUnion(texts.map { Value(source: .credentials, text: $0) })
      values.formUnion(PathTokens.find(in: request.url.path).map { Value(source: .path, text: $0) })
      values.formUnion(Self.values(ofForm: request.url.query ?? ""))
      guard let body = request.body, case let parts = body.bytesInMemory, !bodies.contains(parts) else {
        continue
      }
      bodies.append(parts)
      // A multipart form is searched whole for its parts' names, and then part by part.
      for pieces in [parts] + (parts.count > 1 ? parts.map { [$0] } : []) {
        let bytes = pieces.reduce(into: [UInt8]()) { $0 += $1.prefix(Self.maxBodyBytes - $0.count) }
        values.formUnion(Self.values(ofBody: bytes, by: finder))
      }
    }
    return values.filter { !$0.text.isEmpty }
  }

  /// The values that are secrets by their names or their places.
  package func secrets(by finder: SecretFinder) -> [String] {
    values(by: finder).filter(finder.isSecret).map(\.text)
  }

  /// Whether the text repeats a secret. One that the user reveals in logs still counts.
  package func areRepeated(in text: String) -> Bool {
    let secrets = secrets(by: SecretFinder(Redaction(hiding: names.hiding))).filter {
      $0.utf8.count >= SecretMask.minDistinctiveBytes
    }
    return !SecretMask(secrets).apply(to: Array(text.utf8)).elementsEqual(text.utf8)
  }

  /// A server's message, made fit for an error's text: masked, shortened, and with control characters spelled out.
  package func quote(_ message: String) -> String {
    let shownBytes = 1500
    let finder = SecretFinder(names)
    let secrets = values(by: finder).filter(finder.isSecretInMessage)
    let masked = SecretMask(secrets.map(\.text)).apply(to: Array(message.utf8), keepingFirst: shownBytes)
    return (finder.redactedURLs(in: String(bytes: masked)) + (message.utf8.count > shownBytes ? "…" : ""))
      .printable
  }

  private var names: Redaction { requests.reduce(Redaction()) { $1.redactionRule.names.merged(over: $0) } }

  /// Such as the token of "Bearer token", each value of a cookie, and the password of Basic credentials.
  private static func parts(ofHeader value: String) -> [String] {
    let words = value.split { $0 == " " || $0 == ";" || $0 == "," }
    let isScheme = words.count > 1 && !words[0].contains("=")
    var parts =
      [value]
      + words.dropFirst(isScheme ? 1 : 0).flatMap { word -> [String] in
        let afterName = word.drop { $0 != "=" }.dropFirst().filter { $0 != "\"" }
        return afterName.contains { $0 != "=" } ? [afterName] : [String(word)]
      }
    if words.count == 2, words[0].lowercased() == "basic",
      let credentials = Data(base64Encoded: String(words[1]))
    {
      parts += Self.parts(ofCredentials: Array(credentials))
    }
    return parts
  }

  private static func parts(ofCredentials bytes: [UInt8]) -> [String] {
    var halves = bytes.split(separator: UInt8(ascii: ":"), maxSplits: 1).map { String(bytes: $0) }
    // A key often stands in the user's place, with no password or a dummy. A short name beside a password is only a name.
    if halves.count == 2 && halves[0].utf8.count < 16 && halves[1].utf8.count > 1 { halves.removeFirst() }
    return halves + halves.map { String(bytes: PercentEncoding.decode($0)) } + [
      Data(bytes).base64EncodedString()
    ]
  }

  /// Each as it was sent, and as a server would decode it.
  private static func values(ofForm text: String) -> [Value] {
    zip(text.utf8.split { $0 == "&" }, PercentEncoding.fields(ofForm: text)).flatMap { sent, field in
      let hasValue = field.value?.contains { $0 != "=" } == true
      // A bare word may be a token, unless it is a short flag such as `pretty`.
      let isFlag = field.value == "" || (field.name.utf8.count < 8 && field.name.utf8.allSatisfy(\.isLetter))
      if !hasValue && isFlag && field.name.utf8.count < 16 { return [Value]() }
      let raw = String(bytes: hasValue ? sent.drop { $0 != "=" }.dropFirst() : sent)
      return [raw, String(bytes: PercentEncoding.decode(raw)), hasValue ? field.value ?? "" : field.name].map
      { Value(source: hasValue ? .parameter(field.name) : .credentials, text: $0) }
    }
  }

  private static func values(ofBody bytes: [UInt8], by finder: SecretFinder) -> [Value] {
    let first = bytes.first { $0 > 0x20 } ?? 0
    guard "{[<-".utf8.contains(first) else {
      return bytes.contains(0) ? [] : values(ofFields: String(bytes: bytes))
    }
    return finder.secrets(inSent: bytes).map { Value(source: .credentials, text: $0) }
  }

  /// The pairs of a form, or of other text such as `name=value` on each line.
  private static func values(ofFields text: String) -> [Value] {
    let pairs = text.utf8.split { $0 == "&" || $0 <= 0x20 }.filter { $0.contains(UInt8(ascii: "=")) }
    return pairs.flatMap { values(ofForm: String(bytes: $0)) }.filter { $0.source != .credentials }
  }
}
