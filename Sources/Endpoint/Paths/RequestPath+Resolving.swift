import EndpointCore

extension RequestPath {
  func resolve(against base: ServerURL?) throws(TransportError) -> RequestURL {
    switch form {
    case .url(let pasted):
      let text = pasted.trimmingPasteMarks
      guard text.utf8.first == UInt8(ascii: "/"), !text.utf8.starts(with: "//".utf8) else {
        return try Self.parse(text, beside: base)
      }
      return try Self.parse(try Self.require(base).origin.description + text, beside: base)
    case .parts(let parts):
      var writer = PathWriter()
      writer.text.reserveCapacity(96)
      for part in parts { try writer.append(part) }
      let text = try writer.finish()
      guard !writer.isWholeURL else { return try Self.parse(text, beside: base) }
      var url = try Self.require(base)
      try url.append(encodedTarget: text)
      return url
    }
  }

  /// With http or https in place of a scheme ws or wss.
  var withHTTPScheme: RequestPath {
    switch form {
    case .url(let text): return RequestPath(url: text.trimmingPasteMarks.withHTTPScheme)
    case .parts(let parts):
      guard case .literal(let start) = parts.first else { return self }
      return RequestPath(form: .parts([.literal(start.withHTTPScheme)] + parts.dropFirst()))
    }
  }

  /// The template of the whole path, for logs, metrics and traces.
  func route(under base: ServerURL?) -> String? {
    guard let template else { return nil }
    guard !PathWriter.startsWithScheme(template) else {
      let path = template.utf8.drop { $0 != "/" }.dropFirst(2).drop { $0 != "/" }
      return path.isEmpty ? "/" : String(bytes: path)
    }
    guard let start = try? base?.parsed.get().path else { return nil }
    return template.isEmpty
      ? start
      : (start.utf8.last == UInt8(ascii: "/") ? start : start + "/")
        + String(bytes: template.utf8.drop { $0 == "/" })
  }

  /// The base's user info serves its whole origin.
  private static func parse(_ text: String, beside base: ServerURL?) throws(TransportError) -> RequestURL {
    var url = try RequestURL(text)
    if url.userInfo == nil, let home = try? base?.parsed.get(), home.origin == url.origin {
      url.userInfo = home.userInfo
    }
    return url
  }

  private static func require(_ base: ServerURL?) throws(TransportError) -> RequestURL {
    guard let base else {
      throw .invalidRequest("there is no server: give the controller a baseURL, or call a whole URL")
    }
    return try base.parsed.get()
  }
}

/// Joins a path's parts, and escapes each interpolation for the place where it stands.
private struct PathWriter {
  private enum Place {
    case authority, path, query, fragment
  }

  private(set) var isWholeURL: Bool = false
  var text: [UInt8] = []
  private var place: Place = .path
  private var segmentStart: Int = 0
  private var valueCount: Int = 0
  /// Whether an interpolation has a share in the segment that is being written.
  private var isSegmentInterpolated: Bool = false

  /// Also for a mistyped one, so that it is refused and does not pass for a path.
  static func startsWithScheme(_ text: String) -> Bool {
    guard
      text.withBytes({ $0.contains { $0 == ":" } }) || text.utf8.first?.asciiLowercased == UInt8(ascii: "h")
    else { return false }
    let first = text.utf8.prefix { $0 != "/" && $0 != "?" }
    let isHTTP = ["http", "https"].contains { first.prefix { $0 != ":" }.equalsIgnoringCase($0.utf8) }
    return text.utf8.dropFirst(first.count).starts(with: "//".utf8)
      ? isHTTP || first.last == UInt8(ascii: ":") : isHTTP && first.contains { $0 == ":" }
  }

  mutating func append(_ part: RequestPath.Part) throws(TransportError) {
    switch part {
    case .literal(let literal): try append(literal: literal)
    case .value(let value, let keepsSlashes): try append(value: value, keepsSlashes: keepsSlashes)
    case .unwritableDate: throw .invalidRequest("the path has a date outside the years 0 to 9999")
    }
  }

  mutating func finish() throws(TransportError) -> String {
    try endSegment()
    return String(bytes: text)
  }

  private mutating func append(literal: String) throws(TransportError) {
    let hasScheme = text.isEmpty && valueCount == 0 && Self.startsWithScheme(literal)
    try literal.withBytes { bytes in
      Result { () throws(TransportError) in try append(literal: bytes[...], hasScheme: hasScheme) }
    }.get()
  }

  private mutating func append(literal: Slice<UnsafeBufferPointer<UInt8>>, hasScheme: Bool)
    throws(TransportError)
  {
    var rest = literal
    if hasScheme {
      isWholeURL = true
      place = .authority
      let scheme = rest.prefix { $0 != "/" }.count + 2
      text += rest.prefix(scheme)
      rest = rest.dropFirst(scheme)
    }
    guard isWholeURL || valueCount != 1 || !rest.starts(with: "://".utf8) || place != .path else {
      throw .invalidRequest(
        "a path's scheme cannot be interpolated. For a URL that is known only at run time, use RequestPath(url:)."
      )
    }
    for byte in rest {
      guard byte != "#" || isWholeURL else {
        throw .invalidRequest("the path has a \"#\", after which nothing would be sent. Write it as %23.")
      }
      let isDelimiter =
        place != .fragment && (byte == "#" || (place != .query && (byte == "/" || byte == "?")))
      if isDelimiter { try endSegment() }
      text.append(byte)
      guard isDelimiter else { continue }
      place = byte == "/" ? .path : byte == "?" ? .query : .fragment
      segmentStart = text.count
    }
  }

  private mutating func append(value: String, keepsSlashes: Bool) throws(TransportError) {
    valueCount += 1
    guard !text.isEmpty || !value.utf8.contains("://".utf8) else {
      throw refusal(
        "is a URL, and would be sent as a path. For a URL that is known only at run time, use RequestPath(url:)."
      )
    }
    // The value's first digits would finish the escape, and could make it a slash or a dot.
    guard !text.suffix(2).contains(UInt8(ascii: "%")) else {
      throw refusal("follows a \"%\" that starts no escape. Write that as %25.")
    }
    switch place {
    case .fragment: throw refusal("follows a \"#\", so it would not be sent")
    case .query: text += PercentEncoding.component.encode(value).utf8
    case .authority:
      if keepsSlashes && value.hasPrefix("/") {
        try append(segmentsOf: value)
      } else {
        try append(authorityPart: value)
      }
    case .path:
      guard !keepsSlashes else { return try append(segmentsOf: value) }
      text += PercentEncoding.component.encode(value).utf8
      isSegmentInterpolated = true
    }
  }

  private mutating func append(authorityPart value: String) throws(TransportError) {
    guard !value.contains(".") || !(text.last?.isLetter == true || text.last?.isDigit == true) else {
      throw refusal("would turn the host into another one")
    }
    let isHostAndPort =
      text.last == UInt8(ascii: "/")
      && value.utf8.allSatisfy { $0.isLetter || $0.isDigit || ".-_:[]".utf8.contains($0) }
    text += (isHostAndPort ? value : PercentEncoding.component.encode(value)).utf8
  }

  /// A slash may start the text where it ends a segment or a host, and may end it.
  private mutating func append(segmentsOf value: String) throws(TransportError) {
    let segments = value.utf8.split(omittingEmptySubsequences: false) { $0 == "/" }
    guard segments.contains(where: { !$0.isEmpty }) else {
      throw refusal("is empty, which would name the collection")
    }
    guard !text.isEmpty || segments.first?.isEmpty == false else {
      throw refusal(
        "starts with a slash, which may be a part of the name or only a separator. Drop it, or write \"//\" before the rest."
      )
    }
    for (index, segment) in segments.enumerated() {
      if index > 0 { try append(literal: "/") }
      text += PercentEncoding.component.encode(String(bytes: segment)).utf8
      let isOuterSlash = segment.isEmpty && index == segments.count - 1
      if !isOuterSlash { isSegmentInterpolated = true }
    }
  }

  private mutating func endSegment() throws(TransportError) {
    guard exchange(&isSegmentInterpolated, with: false), place == .path else { return }
    if segmentStart < text.count, text[segmentStart].isLetter || text[segmentStart].isDigit { return }
    // Servers decode a dot, and some drop what follows a semicolon, before they resolve the path.
    let segment = PercentEncoding.decode(String(bytes: text[segmentStart...].prefix { $0 != ";" }))
    guard segment.count > 2 || segment.contains(where: { $0 != "." }) else {
      throw refusal(
        "leaves the segment \"\(String(bytes: segment))\", which would name the collection or its parent")
    }
  }

  private func refusal(_ cause: String) -> TransportError {
    .invalidRequest("interpolation \(valueCount) of the path \(cause)")
  }
}
