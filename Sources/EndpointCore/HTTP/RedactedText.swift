package let redactionMask: String = "REDACTED"

/// How errors and log entries name a request. The URLs must be redacted.
func describeRequest(_ method: RequestMethod, _ url: String, redirectedTo hop: String?) -> String {
  "\(method) \(url)" + (hop.map { " (redirected to \($0))" } ?? "")
}

extension RequestURL: CustomStringConvertible, CustomReflectable {
  /// The URL without user info, query values, or what looks like a token in its path.
  public var description: String { redacted(by: RedactionRule()) }
  /// Hides the parts from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  package func redacted(by rule: RedactionRule) -> String {
    let start =
      origin.description
      + (rule.hidesPath || echoesSecret
        ? "/" + redactionMask : PathTokens.masked(path).printable(limit: 2000))
    guard let query, !query.isEmpty else { return start }
    let parameters = query.split(separator: "&").map { parameter in
      // A bare word may be a token, and so may one that only ends in base64 padding.
      guard let equals = parameter.firstIndex(of: "="), parameter[equals...].contains(where: { $0 != "=" })
      else { return redactionMask }
      if rule.names.reveals(String(bytes: PercentEncoding.decode(parameter[..<equals]))) {
        return String(parameter)
      }
      return parameter[...equals] + redactionMask
    }
    return start + "?" + parameters.joined(separator: "&").printable(limit: 2000)
  }
}

extension HeaderFields.Field: CustomStringConvertible {
  /// Headers that say how to transfer a body, and never who is asking. Only their values are shown.
  private static let harmless: Set<String> = [
    "accept", "accept-charset", "accept-encoding", "accept-language", "accept-ranges", "age", "allow",
    "cache-control", "connection", "content-encoding", "content-language", "content-length", "content-range",
    "content-type", "date", "etag", "expires", "if-match", "if-modified-since", "if-none-match", "if-range",
    "if-unmodified-since", "last-modified", "range", "retry-after", "sec-websocket-extensions",
    "sec-websocket-version", "server", "transfer-encoding", "upgrade", "user-agent", "vary",
  ]

  package var isHarmless: Bool { Self.harmless.contains(name.lowercased()) }

  /// The line, with its value hidden unless the header is known to be harmless.
  public var description: String { redacted(by: Redaction()) }

  func redacted(by names: Redaction) -> String {
    let isShown = names.reveals(name) || (isHarmless && !names.hides(name))
    return name.isToken ? "\(name): \(isShown ? value.printable : redactionMask)" : redactionMask
  }
}

extension HeaderFields: CustomStringConvertible, CustomReflectable {
  /// The lines, with values hidden unless the header is known to be harmless.
  public var description: String { "[" + map(\.description).joined(separator: ", ") + "]" }
  /// Hides the values from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}
