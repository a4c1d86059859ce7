import Foundation

/// Finds a server's own explanation in a refusal: its code and its message, and nothing else of it.
package enum ServerReason {
  /// Longer plain text is a document, and not a message.
  private static let maxPlainBytes: Int = 1024
  private static let maxMarkupBytes: Int = 16 << 10

  /// The text is not masked yet.
  package static func find(in body: Data, headers: HeaderFields) -> String? {
    let inBody = findInBody(body, headers: headers)
    return join(findInChallenge(headers).filter { inBody?.contains($0) != true } + [inBody])
  }

  /// An OAuth server says here why it refused a token (RFC 6750 §3), often with no body.
  private static func findInChallenge(_ headers: HeaderFields) -> [String] {
    var found: [String: String] = [:]
    var scanner = HeaderScanner(headers["WWW-Authenticate"] ?? "")
    while scanner.skipSeparators() {
      let name = scanner.token().lowercased()
      scanner.skipBlanks()
      if name.isEmpty {
        scanner.skipItem()
      } else if scanner.skip("=") {
        scanner.skipBlanks()
        found.merge([name: scanner.value()]) { first, _ in first }
      }
    }
    let lacking =
      found["error"] == "insufficient_scope" ? found["scope"].map { "it needs the scope " + $0 } : nil
    return [found["error"], found["error_description"], lacking].compactMap { $0 }
  }

  private static func findInBody(_ body: Data, headers: HeaderFields) -> String? {
    let first = body.prefix(64).first { $0.isLetter || $0.isDigit || "{[\"<".utf8.contains($0) }
    if first == UInt8(ascii: "{") || (first == UInt8(ascii: "[") && body.count <= maxMarkupBytes)
      || first == UInt8(ascii: "\"")
    {
      let node = try? headers.providingCharset {
        try JSONCoding.decode(Node.self, from: body, explainsFailure: false)
      }
      // Text such as "[ERROR] no" only looks like JSON. JSON that is cut off has no message to single out.
      if node != nil || first == UInt8(ascii: "{") || body.prefix(8).contains(where: { $0 == "{" }) {
        return node?.text
      }
    }
    let start = body.prefix(maxMarkupBytes)
    let text = (try? Charset.text(of: start, in: headers.charset)) ?? String(bytes: start)
    if first == UInt8(ascii: "<") { return findInMarkup(Array(text.utf8)) }
    guard body.count <= maxPlainBytes,
      !text.unicodeScalars.contains(where: { $0 == "\u{FFFD}" || $0 == "\0" })
    else { return nil }
    let fields = PercentEncoding.fields(ofForm: text)
    if headers["Content-Type"].map(MediaType.essence) == MediaType.form
      || (!text.contains(" ") && fields.contains { $0.value != nil })
    {
      return join(["error", "error_description"].map { name in fields.first { $0.name == name }?.value })
    }
    return join([text])
  }

  /// Joins what is there, and says nothing twice.
  package static func join(_ parts: [String?]) -> String? {
    var kept: [String] = []
    for part in parts.compactMap({ $0?.trimmingCharacters(in: .whitespacesAndNewlines) })
    where !part.isEmpty && !kept.contains(part) {
      kept.append(part)
    }
    return kept.isEmpty ? nil : kept.joined(separator: ": ")
  }

  /// S3's and Azure's errors, SOAP faults, and the title of an HTML page.
  private static func findInMarkup(_ bytes: [UInt8]) -> String? {
    var texts: [String: String] = [:]
    var rest = bytes[...]
    while let open = rest.firstIndex(of: UInt8(ascii: "<")),
      let close = rest[open...].firstIndex(of: UInt8(ascii: ">"))
    {
      let tag = rest[(open + 1)..<close].prefix { $0 > 0x20 }
      rest = rest[(close + 1)...]
      let name = String(bytes: tag.split(separator: UInt8(ascii: ":")).last ?? []).lowercased()
      guard tag.first != UInt8(ascii: "/"), texts[name] == nil else { continue }
      let isVerbatim = rest.starts(with: "<![CDATA[".utf8)
      let end =
        isVerbatim ? rest.firstRange(of: "]]>".utf8)?.lowerBound : rest.firstIndex(of: UInt8(ascii: "<"))
      guard let end else { break }
      texts[name] =
        join([isVerbatim ? String(bytes: rest[..<end].dropFirst(9)) : unescape(rest[..<end])])
        ?? (name == "html" ? "" : nil)
    }
    if texts["html"] != nil { return texts["title"] }
    let message = [
      "message", "faultstring", "errormessage", "description", "reason", "text", "detail", "title", "error",
    ].lazy.compactMap { texts[$0] }.first
    return join([texts["code"] ?? texts["errorcode"] ?? texts["faultcode"], message])
  }

  private static func unescape(_ bytes: ArraySlice<UInt8>) -> String {
    var text: [UInt8] = []
    var rest = bytes
    while let byte = rest.first {
      let entity = byte == "&" ? UnescapedText.entity(rest) : nil
      text += entity?.bytes ?? [byte]
      rest = rest.dropFirst(entity?.length ?? 1)
    }
    return String(bytes: text)
  }
}

/// A JSON value as an explanation. It looks only under the keys that servers use for one.
private struct Node: Decodable {
  // Keys are compared in lower case, without underscores and hyphens.
  private static let codeKeys: [String] = ["error", "errorcode", "code", "title"]
  private static let messageKeys: [String] = [
    "errordescription", "message", "errormessage", "errorsummary", "reason", "detail", "description", "msg",
    "errormsg",
  ]
  private static let nestingKeys: [String] = [
    "error", "errors", "errormessages", "odata.error", "fault", "nonfielderrors",
  ]
  private static let maxDepth: Int = 5
  private static let maxListed: Int = 3
  var text: String?

  init(from decoder: any Decoder) throws {
    guard decoder.codingPath.count <= Self.maxDepth else { return }
    if let object = try? decoder.container(keyedBy: AnyKey.self) {
      text = Self.text(of: object, isListOfFields: decoder.codingPath.last?.stringValue == "errors")
    } else if var list = try? decoder.unkeyedContainer() {
      let texts = (0..<min(list.count ?? 0, Self.maxListed)).compactMap { _ in
        (try? list.decode(Node.self))?.text
      }
      text = texts.isEmpty ? nil : texts.joined(separator: "; ")
    } else {
      text = try? String(from: decoder)
    }
  }

  /// Such as `body.items.0`. Only its first steps are read.
  private static func path(in object: KeyedDecodingContainer<AnyKey>, at key: AnyKey) -> String? {
    guard var steps = try? object.nestedUnkeyedContainer(forKey: key) else { return nil }
    return (0..<min(steps.count ?? 0, 8)).compactMap { _ in
      (try? steps.decode(String.self)) ?? (try? steps.decode(Int.self))?.description
    }.joined(separator: ".")
  }

  private static func text(of object: KeyedDecodingContainer<AnyKey>, isListOfFields: Bool) -> String? {
    let keys = object.allKeys.filter { $0.stringValue.utf8.count < 64 }.sorted {
      $0.stringValue < $1.stringValue
    }
    let byName = Dictionary(keys.map { ($0.stringValue.lowercased().filter { $0 != "_" && $0 != "-" }, $0) })
    { first, _ in first }
    func string(_ key: AnyKey) -> String? { try? object.decode(String.self, forKey: key) }
    func nested(_ key: AnyKey) -> String? {
      ServerReason.join([(try? object.decode(Node.self, forKey: key))?.text])
    }
    // AWS's has a namespace in front, and a plain `type` is another thing.
    let code =
      codeKeys.lazy.compactMap { byName[$0].flatMap(string) }.first
      ?? string(AnyKey(stringValue: "__type"))?.split(separator: "#").last.map(String.init)
    // OData wraps the text of its message.
    let textKeys = object.codingPath.last?.stringValue == "message" ? ["value"] + messageKeys : messageKeys
    let message = textKeys.lazy.compactMap { byName[$0].flatMap(nested) }.first
    let inner = nestingKeys.lazy.compactMap { byName[$0].flatMap(nested) }.first
    // One of a list of validation errors names its field beside its message, as GitHub's and FastAPI's do.
    let field = byName["field"].flatMap(string) ?? byName["loc"].flatMap { path(in: object, at: $0) }
    if let text = ServerReason.join([code, message, inner]) { return ServerReason.join([field, text]) }
    // Validation errors by field, as in {"errors": {"name": ["is taken"]}}.
    let fields =
      isListOfFields
      ? keys.prefix(maxListed).compactMap { key in nested(key).map { "\(key.stringValue): \($0)" } } : []
    return fields.isEmpty ? nil : fields.joined(separator: "; ")
  }
}
