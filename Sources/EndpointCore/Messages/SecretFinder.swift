import Foundation

/// Finds secrets by their names in bodies and URLs, and masks them wherever they come again.
package struct SecretFinder {
  private static let secretWords: [String] = [
    "token", "secret", "password", "passwd", "passphrase", "credential", "authorization", "apikey",
    "accesskey", "privatekey", "signature", "session", "cookie", "jwt",
  ]
  /// Those of them that also start the names of ordinary fields.
  private static let everydayWords: Set<String> = [
    "token", "authorization", "signature", "session", "cookie",
  ]
  /// These name a secret in a URL or a form, and ordinary data in a response.
  private static let secretParameters: Set<String> = [
    "key", "sig", "code", "auth", "pass", "pwd", "otp", "pin", "assertion",
  ]
  /// A field whose last word is one of these only says something about a secret, as `secretName` does.
  private static let describingEndings: [String] = [
    "name", "count", "limit", "size", "mode", "policy", "affinity", "tokenizer",
  ]

  /// Too short to look for inside other names. In a response they are often ordinary data.
  private static let secretSentFields: Set<String> = ["pwd", "pass", "auth", "otp", "pin"]

  private var names: Redaction
  /// A recording's own, which count only as whole names.
  private let wholeNames: Set<String>
  /// All secrets that were sent or received so far, as any later response may echo one.
  private var known: Set<String> = []
  /// Each secret in a body gets a number of its own, so that cursors and tokens stay distinct.
  private var numbers: [String: Int] = [:]

  package init(_ names: Redaction = Redaction(), wholeNames: Set<String> = []) {
    self.names = names
    self.wholeNames = Set(wholeNames.map(Self.folded))
  }

  package mutating func hide(namesOf request: TransportRequest) {
    names.hiding.formUnion(request.redactionRule.names.hiding)
  }

  private func isNamedByUser(_ name: String) -> Bool {
    (!wholeNames.isEmpty && wholeNames.contains(Self.folded(name))) || names.hides(name)
  }

  package var knownCount: Int { known.count }

  /// A short value or a date would also match ordinary data, and so damage the replay.
  package mutating func learn(_ secrets: [String]) {
    for secret in secrets
    where secret.utf8.count >= SecretMask.minDistinctiveBytes && !secret.contains(redactionMask)
      && !Self.isDate(secret)
    {
      known.insert(secret)
      if Self.standIn(shapedLike: secret, number: 0) != nil { _ = number(of: secret) }
    }
  }

  private mutating func number(of secret: String) -> Int {
    let number = numbers[secret] ?? numbers.count + 1
    numbers[secret] = number
    return number
  }

  /// Masks known secrets in a body, which must still decode.
  package func masked(body text: String) -> String {
    String(
      bytes: SecretMask(known).apply(to: Array(text.utf8)) {
        Self.standIn(shapedLike: $0, number: numbers[$0] ?? 0)
      })
  }

  /// Nil unless a decoder may expect that shape: a UUID, a date, digits or base64. A date is one that has not passed.
  package static func standIn(shapedLike text: String, number: Int) -> String? {
    func padded(to count: Int) -> String {
      String((String(repeating: "0", count: count) + "\(number)").suffix(count))
    }
    if UUID(uuidString: text) != nil { return "00000000-0000-4000-8000-" + padded(to: 12) }
    if isDate(text) { return "2100-01-01" + text.dropFirst(10).map { $0.isNumber ? "0" : $0 } }
    if !text.isEmpty && text.utf8.allSatisfy(\.isDigit) { return "1" + padded(to: text.utf8.count - 1) }
    let isBase64 =
      (text.utf8.count >= 24 || text.hasSuffix("="))
      && Data(base64Encoded: text.replacing("\\/", with: "/")) != nil
    return isBase64 ? redactionMask + padded(to: 8) : nil
  }

  private static func isDate(_ text: String) -> Bool {
    text.utf8.prefix(10).map { $0.isDigit ? UInt8(ascii: "0") : $0 }.elementsEqual("0000-00-00".utf8)
      && text.utf8.dropFirst(10).allSatisfy { $0.isDigit || "TZ:.+- ".utf8.contains($0) }
  }

  package func masked(_ text: String) -> String {
    String(bytes: SecretMask(known).apply(to: Array(text.utf8)))
  }

  package mutating func redacted(body: [UInt8], headers: HeaderFields) -> [UInt8] {
    guard let text = String(validating: body, as: UTF8.self) else {
      let clean = headers.charset == nil ? body : redactedFields(in: body)
      return SecretMask(known).apply(to: clean)
    }
    if headers["Content-Type"].map(MediaType.essence) == MediaType.form || text.hasPrefix("access_token=") {
      return Array(masked(redacted(query: text) { _ in nil }).utf8)
    }
    let clean = String(bytes: redactedFields(in: body))
    return Array(masked(body: redactedURLs(in: clean)).utf8)
  }

  /// Replaces the values of JSON's fields, XML's elements or a form's parts that have a secret's name.
  private mutating func redactedFields(in body: [UInt8]) -> [UInt8] {
    let secrets: [(range: Range<Int>, name: String, isNumber: Bool)] =
      secretsOutsideJSON(in: body)?.map { ($0, "", false) }
      ?? JSONScalars.list(in: body).filter(isSecret).map { ($0.range, $0.key, $0.isNumber) }
    var result: [UInt8] = []
    var copied = 0
    for (range, name, isNumber) in secrets where body[range].contains(where: { $0 > 0x20 }) {
      let text = String(bytes: body[range])
      let number = number(of: text)
      // A session may as well be a conference's.
      if !isNumber && !(Self.folded(name).hasSuffix("session") && Self.isProse(text)) { learn([text]) }
      let standIn =
        isNumber ? "0" : Self.standIn(shapedLike: text, number: number) ?? "\(redactionMask)-\(number)"
      result += body[copied..<range.lowerBound] + standIn.utf8
      copied = range.upperBound
    }
    return result + body[copied...]
  }

  /// The values of a request's fields that have a secret's name.
  func secrets(inSent body: [UInt8]) -> [String] {
    guard !body.starts(with: "--".utf8) else { return secretParts(in: body).map { String(bytes: body[$0]) } }
    let scalars =
      body.first { $0 > 0x20 } == UInt8(ascii: "<") ? Self.elements(in: body) : JSONScalars.list(in: body)
    // A large body repeats a few keys, so each is looked at once.
    let suspects = scalars.reduce(into: Set<String>()) { $0.formUnion($1.outerKeys + [$1.key]) }.filter {
      isSecret($0) || isSecretSentField($0)
    }
    return scalars.filter { scalar in
      suspects.contains(scalar.key) || scalar.outerKeys.contains(where: suspects.contains)
        ? isSentSecret(scalar) : EmbeddedSecrets.isWrappedKey(scalar.text)
    }.map(\.text)
  }

  /// The texts of XML, each with the names of the elements around it.
  private static func elements(in body: [UInt8]) -> [JSONScalars.Scalar] {
    var open: [String] = []
    return body.split { $0 == "<" }.compactMap { piece in
      if piece.first == UInt8(ascii: "/") { _ = open.popLast() }
      guard let (name, close) = openingTag(of: piece), piece[close - 1] != "/" else { return nil }
      defer { open.append(name) }
      return JSONScalars.Scalar(
        key: name, outerKeys: open.suffix(32), text: String(bytes: piece[(close + 1)...]).trimmingPasteMarks,
        isNumber: false, range: (close + 1)..<piece.endIndex)
    }
  }

  /// For what follows a `<`: the element's name without its prefix, and where its tag closes.
  private static func openingTag(of piece: ArraySlice<UInt8>) -> (name: String, close: Int)? {
    guard piece.first?.isLetter == true, let close = piece.firstIndex(of: UInt8(ascii: ">")) else {
      return nil
    }
    return (String(bytes: piece[..<close].prefix { $0 > 0x20 }.split { $0 == ":" }.last ?? []), close)
  }

  /// An error's text needs no replay, so more counts there than in a recording.
  func isSecretInMessage(_ value: HiddenValues.Value) -> Bool {
    switch value.source {
    case .credentials, .path: true
    case .header(let name): isSecret(value) || isSecretSentField(name)
    case .parameter(let name):
      isSecret(value)
        || (["key", "assertion"].contains(where: Self.folded(name).hasSuffix) && !names.reveals(name))
    }
  }

  private func isSecretSentField(_ name: String) -> Bool {
    Self.secretSentFields.contains(Self.folded(name)) && !names.reveals(name)
  }

  /// Nil unless the body is XML or a multipart form.
  private func secretsOutsideJSON(in body: [UInt8]) -> [Range<Int>]? {
    if body.first(where: { $0 > 0x20 && $0 < 0x80 }) == UInt8(ascii: "<") { return secretElements(in: body) }
    return body.starts(with: "--".utf8) ? secretParts(in: body) : nil
  }

  private func secretElements(in body: [UInt8]) -> [Range<Int>] {
    body.split { $0 == "<" }.compactMap { piece in
      guard let (name, close) = Self.openingTag(of: piece) else { return nil }
      return isSecret(name, holding: String(bytes: piece[(close + 1)...]))
        ? (close + 1)..<piece.endIndex : nil
    }
  }

  /// The contents of a multipart form's fields. The first line is the boundary.
  private func secretParts(in body: [UInt8]) -> [Range<Int>] {
    let boundary = Array("\r\n".utf8) + body.prefix { $0 != "\r" }
    return body.split(separator: boundary).compactMap { part in
      guard let blankLine = part.firstRange(of: "\r\n\r\n".utf8),
        let label = part[..<blankLine.lowerBound].firstRange(of: " name=\"".utf8)
      else { return nil }
      return isSecretParameter(String(bytes: part[label.upperBound...].prefix { $0 != "\"" }))
        ? blankLine.upperBound..<part.endIndex : nil
    }
  }

  /// Hides the passwords and secret parameters of each URL in some text, such as a signed link, and private keys.
  package func redactedURLs(in text: String) -> String {
    let bytes = Array(EmbeddedSecrets.masked(in: text).utf8)
    let pieces = bytes.split(omittingEmptySubsequences: false) { $0 == "?" || $0 == "#" }
    return pieces.dropFirst().reduce(into: String(bytes: pieces[0])) { result, piece in
      let query = piece.prefix { $0 > 0x20 && !"\"'<>".utf8.contains($0) }
      // Go escapes the ampersand in JSON. The control character only marks where it did.
      let fields = String(bytes: query).replacing("\\u0026", with: "&\u{1}").split(
        separator: "&", omittingEmptySubsequences: false
      ).map { field in
        let name = field.prefix { $0 != "=" }
        return name.count < field.count
          && isSecretParameter(String(name.trimmingPrefix("amp;").trimmingPrefix("\u{1}")))
          ? "\(name)=\(redactionMask)" + (field.hasSuffix("\\") ? "\\" : "") : String(field)
      }
      result +=
        String(bytes: [bytes[piece.startIndex - 1]])
        + fields.joined(separator: "&").replacing("&\u{1}", with: "\\u0026")
        + String(bytes: piece.dropFirst(query.count))
    }
  }

  /// `other` replaces a value that is no secret. If it gives nil, the value stays.
  package func redacted(query: String, other: (String) -> String?) -> String {
    zip(query.split(separator: "&"), PercentEncoding.fields(ofForm: query)).map { sent, field in
      // A bare word may be a token, and so may one that only ends in base64 padding.
      guard let value = field.value, value.contains(where: { $0 != "=" }) || field.name.count < 16 else {
        return redactionMask
      }
      let name = sent.prefix { $0 != "=" }
      let isHidden = isSecretParameter(field.name) || known.contains(value)
      return (isHidden ? redactionMask : other(value)).map { "\(name)=\($0)" } ?? String(sent)
    }.joined(separator: "&")
  }

  package func isSecret(_ name: String) -> Bool {
    let folded = Self.folded(name)
    // Such as token_type, which a replay needs.
    let isAboutOne = ["type", "url", "uri", "endpoint"].contains(where: folded.hasSuffix)
    return isNamedByUser(name)
      || (!isAboutOne && Self.secretWords.contains { folded.contains($0) } && !names.reveals(name))
  }

  /// Plain words under a name such as `sessionTitle` or `tokenStatus` are about a secret, and are none.
  private func isSecret(_ name: String, holding text: String) -> Bool {
    guard isSecret(name), !isDescription(name, holding: text) else { return false }
    let folded = Self.folded(name)
    return !Self.isProse(text) || isNamedByUser(name)
      || Self.secretWords.contains { word in
        Self.everydayWords.contains(word)
          ? ["", "s", "id", "key", "value", "code", "header"].contains { folded.hasSuffix(word + $0) }
          : folded.contains(word)
      }
  }

  /// Such as a secret's name, or a count of tokens.
  private func isDescription(_ name: String, holding text: String) -> Bool {
    let folded = Self.folded(name)
    return !isNamedByUser(name)
      && (Self.describingEndings.contains(Redaction.words(of: name).last?.lowercased() ?? "")
        || (folded.contains("tokens") && text.utf8.allSatisfy(\.isDigit)))
  }

  private static func isProse(_ text: String) -> Bool {
    let words = text.split(separator: " ")
    let isCode = words.count == 1 && text.contains { !$0.isLetter && $0 != "_" }
    return !isCode && !text.contains("=") && !["basic", "bearer"].contains(words.first?.lowercased())
      && words.allSatisfy { word in
        word.count < 16 && !(word.contains(where: \.isNumber) && word.contains(where: \.isLetter))
          && !zip(word, word.dropFirst()).contains { $0.isLowercase && $1.isUppercase }
      }
  }

  /// An ordinary header, such as an account's number, must stay in the bodies that repeat it.
  package func isSecret(_ value: HiddenValues.Value) -> Bool {
    switch value.source {
    case .credentials: return true
    case .path: return false
    case .parameter(let name): return isSecretParameter(name) && !isDescription(name, holding: value.text)
    case .header(let name):
      let folded = Self.folded(name)
      let isCredential =
        folded.contains("auth") || (folded.hasSuffix("key") && !folded.hasSuffix("idempotencykey"))
      return isSecret(name) || (isCredential && !names.reveals(name))
    }
  }

  /// A number such as `max_tokens`, or a date inside `session`, is ordinary data unless the user names it.
  private func isSecret(_ scalar: JSONScalars.Scalar) -> Bool {
    let keys = scalar.outerKeys + [scalar.key]
    if keys.contains(where: isNamedByUser) { return true }
    return !scalar.isNumber && !names.reveals(scalar.key)
      && (isSecret(scalar.key, holding: scalar.text) || EmbeddedSecrets.isWrappedKey(scalar.text)
        || (keys.contains { ["secret", "secrets", "password"].contains(Self.folded($0)) }
          && !isDescription(scalar.key, holding: scalar.text)))
  }

  /// A request needs no replay, so more counts: a number, and all that is under a secret's name.
  private func isSentSecret(_ scalar: JSONScalars.Scalar) -> Bool {
    if isSecret(scalar) { return true }
    guard !names.reveals(scalar.key), !isDescription(scalar.key, holding: scalar.text) else { return false }
    return (scalar.outerKeys + [scalar.key]).contains { key in
      isSecret(key, holding: scalar.text)
        || isSecretSentField(key)
    }
  }

  private func isSecretParameter(_ name: String) -> Bool {
    let folded = Self.folded(name)
    return isSecret(name) || (Self.secretParameters.contains(folded) && !names.reveals(name))
  }

  private static func folded(_ name: String) -> String { Redaction.folded(name) }
}
