import Foundation

/// An http or https URL, exactly as it goes on the wire.
///
/// Its description is redacted. It costs far less to build than a `URL`.
public struct RequestURL: Hashable, Sendable {
  /// The scheme, host and port.
  public let origin: Origin
  /// The percent-encoded path. It starts with a slash.
  public private(set) var path: String
  /// The percent-encoded query, without its `?`.
  public private(set) var query: String?
  /// The encoded `user:password`, which is sent as Basic credentials and never as part of the URL.
  package var userInfo: String?
  /// Whether a redirect has put one of the request's secrets into the path, which is then hidden like a secret one.
  var echoesSecret: Bool = false

  /// Compares the parts.
  public static func == (left: RequestURL, right: RequestURL) -> Bool {
    left.path == right.path && left.query == right.query && left.origin == right.origin
      && left.userInfo == right.userInfo
  }

  /// Hashes the parts.
  public func hash(into hasher: inout Hasher) {
    hasher.combine(origin)
    hasher.combine(path)
    hasher.combine(query)
  }

  /// Takes an absolute URL. Its escapes and dot segments are kept, and its fragment is dropped.
  public init(_ url: URL) throws(TransportError) { try self.init(url.absoluteString) }

  /// Parses an absolute URL. Spaces and non-ASCII text in the path and query are escaped; nothing else changes.
  public init(_ text: String) throws(TransportError) {
    self = try text.withBytes { bytes in Result { () throws(TransportError) in try RequestURL(bytes) } }.get()
  }

  private init(_ bytes: UnsafeBufferPointer<UInt8>) throws(TransportError) {
    guard !bytes.contains(where: { $0.isControl }) else {
      throw .invalidRequest("the URL holds a line break or control character")
    }
    let isSecure = bytes.count > 4 && bytes[4] != ":"
    let prefix = isSecure ? "https://" : "http://"
    guard prefix.withBytes({ bytes.prefix($0.count).equalsIgnoringCase($0) }) else {
      throw .invalidRequest("the URL must start with http:// or https://")
    }
    let rest = bytes.dropFirst(prefix.utf8.count).prefix { $0 != "#" }
    var authority = rest.prefix { $0 != "/" && $0 != "?" }
    let target = rest[authority.endIndex...]
    if let separator = authority.lastIndex(of: 0x40) {
      // Parsers disagree on where a backslash ends the host, which is how checks are slipped past.
      guard !authority.contains(0x5C) else {
        throw .invalidRequest("the URL has a backslash before its host")
      }
      userInfo = String(bytes: authority[..<separator])
      authority = authority[(separator + 1)...]
    }
    origin = try Origin(authority: authority, isSecure: isSecure)
    let pathBytes = target.prefix { $0 != "?" }
    path = pathBytes.isEmpty ? "/" : PercentEncoding.encoded.encode(String(bytes: pathBytes))
    if pathBytes.endIndex < target.endIndex {
      query = PercentEncoding.encoded.encode(String(bytes: target[(pathBytes.endIndex + 1)...]))
    }
  }

  private init(origin: Origin, path: String) {
    self.origin = origin
    self.path = path.isEmpty ? "/" : path
  }

  /// The same query at another place. The path must be encoded.
  func moved(to origin: Origin, path: String) -> RequestURL {
    var moved = RequestURL(origin: origin, path: path)
    moved.query = query
    moved.echoesSecret = echoesSecret
    return moved
  }

  /// The path and query, as in the request line.
  public var target: String { query.map { path + "?" + $0 } ?? path }

  /// The whole URL with its query values, and without user info.
  public var absoluteString: String { origin.description + target }

  /// Adds parameters after any that are there, escaping their names and values.
  public mutating func append(queryItems: [URLQueryItem]) {
    for item in queryItems { appendParameter(item.name, item.value) }
  }

  package mutating func appendParameter(_ name: String, _ value: String?) {
    appendToQuery(PercentEncoding.component.encode(name))
    guard let value else { return }
    query?.append("=")
    query?.append(PercentEncoding.component.encode(value))
  }

  private mutating func appendToQuery(_ encoded: String) {
    if query?.isEmpty == false { query?.append("&" + encoded) } else { query = encoded }
  }

  /// Replaces every parameter of that name.
  package mutating func setQueryValue(_ value: String, for name: String) {
    query = query?.split(separator: "&").filter { !Self.parameter($0, isNamed: name) }.joined(separator: "&")
    append(queryItems: [URLQueryItem(name: name, value: value)])
  }

  package func hasQueryValue(for name: String) -> Bool {
    query?.split(separator: "&").contains { Self.parameter($0, isNamed: name) } ?? false
  }

  private static func parameter(_ text: Substring, isNamed name: String) -> Bool {
    PercentEncoding.decode(text.prefix { $0 != "=" }).elementsEqual(name.utf8)
  }

  /// Adds text to the path, with one slash between. Its slashes separate segments; the rest is escaped.
  package mutating func append(path text: String) throws(TransportError) {
    guard !text.isEmpty else { return }
    try Self.checkPathText(text)
    let hasDots = text.withBytes {
      $0.first == 0x2E || zip($0, $0.dropFirst()).contains { $0 == "/" && $1 == "." }
    }
    if hasDots, text.utf8.split(separator: 0x2F).contains(where: Self.isDotSegment) {
      throw .invalidRequest("the path has a \".\" or \"..\" segment, which would name another resource")
    }
    let relative = text.utf8.first == 0x2F ? String(bytes: text.utf8.dropFirst()) : text
    appendEncoded(PercentEncoding.path.encode(relative))
  }

  /// Adds text as exactly one segment.
  package mutating func append(segment text: String, named name: String) throws(TransportError) {
    guard !text.isEmpty, !Self.isDotSegment(text.utf8) else {
      throw .invalidRequest("\(name) is \"\(text)\", which would name the collection or its parent")
    }
    try Self.checkPathText(text)
    appendEncoded(PercentEncoding.component.encode(text))
  }

  /// Adds a path and a query that are already encoded. The path stays under this one, and both queries are kept.
  package mutating func append(encodedTarget text: String) throws(TransportError) {
    guard text.withBytes({ !$0.contains(where: \.isControl) }) else {
      throw .invalidRequest("the path holds a line break or control character")
    }
    text.withBytes { bytes in
      let pathBytes = bytes.prefix { $0 != "?" }
      if !pathBytes.isEmpty {
        appendEncoded(
          PercentEncoding.encoded.encode(
            String(bytes: UnsafeBufferPointer(rebasing: pathBytes.dropFirst(pathBytes.first == 0x2F ? 1 : 0)))
          ))
      }
      guard pathBytes.count < bytes.count else { return }
      appendToQuery(
        PercentEncoding.encoded.encode(
          String(bytes: UnsafeBufferPointer(rebasing: bytes[(pathBytes.count + 1)...]))))
    }
  }

  private mutating func appendEncoded(_ text: String) {
    if path.utf8.last != 0x2F { path += "/" }
    path += text
  }

  private static func checkPathText(_ text: String) throws(TransportError) {
    guard text.withBytes({ $0.allSatisfy { $0 != "\r" && $0 != "\n" && $0 != "\0" } }) else {
      throw .invalidRequest("the path holds a line break or NUL")
    }
  }

  private static func isDotSegment(_ segment: some Collection<UInt8>) -> Bool {
    (1...2).contains(segment.count) && segment.allSatisfy { $0 == "." }
  }

  package var foundationURL: URL? {
    let credentials = userInfo.map { $0 + "@" } ?? ""
    guard
      target.withBytes({ $0.contains { $0 > 0x5A && !$0.isLetter && $0 != "_" && $0 != "~" } })
        || userInfo != nil
    else { return URL(string: absoluteString) }
    // `URL` would escape every `%` again if one character in the same part were illegal.
    let legal = target.utf8.map { byte in
      "[]{}|^`\\".utf8.contains(byte)
        ? PercentEncoding.component.encode(String(bytes: [byte])) : String(bytes: [byte])
    }
    return URL(
      string: (origin.isSecure ? "https://" : "http://") + credentials + origin.authority + legal.joined())
  }
}

extension RequestURL {
  /// Resolves a `Location` or a link against this URL (RFC 3986 §5.2).
  package func resolving(_ reference: String) throws(TransportError) -> RequestURL {
    let bytes = Array(reference.utf8).trimmingBlanks.prefix { $0 != "#" }
    let text = String(bytes: bytes)
    let absolute: String
    if bytes.prefix(while: { $0 != "/" && $0 != "?" }).contains(0x3A) {
      absolute = text
    } else if bytes.starts(with: "//".utf8) {
      absolute = (origin.isSecure ? "https:" : "http:") + text
    } else if bytes.first == 0x2F {
      absolute = origin.description + text
    } else if bytes.isEmpty {
      absolute = absoluteString
    } else if bytes.first == 0x3F {
      absolute = origin.description + path + text
    } else {
      absolute = origin.description + path[...(path.lastIndex(of: "/") ?? path.startIndex)] + text
    }
    var resolved = try RequestURL(absolute)
    resolved.removeDotSegments()
    if resolved.origin == origin && resolved.userInfo == nil { resolved.userInfo = userInfo }
    return resolved
  }

  private mutating func removeDotSegments() {
    let segments = path.split(separator: "/", omittingEmptySubsequences: false).dropFirst()
    var kept: [Substring] = []
    for segment in segments where segment != "." {
      if segment == ".." { _ = kept.popLast() } else { kept.append(segment) }
    }
    if segments.last == "." || segments.last == ".." { kept.append("") }
    path = "/" + kept.joined(separator: "/")
  }
}

extension String {
  /// A ws or wss URL as the http or https one that its opening request goes to. Other text is unchanged.
  package var withHTTPScheme: String {
    let isWebSocket = ["ws://", "wss://"].contains { utf8.prefix($0.utf8.count).equalsIgnoringCase($0.utf8) }
    return isWebSocket ? "http" + dropFirst(2) : self
  }
}
