extension TransportRequest: CustomStringConvertible, CustomReflectable {
  package var redactedURL: String {
    url.redacted(by: redactionRule)
  }

  package var hidesPath: Bool { (options.hasOnlyTimeouts ? nil : options.hasSecretPath) ?? load.hidesPath }

  package var redactionRule: RedactionRule {
    let inherited = load.redaction?.value ?? Redaction()
    return RedactionRule(
      hidesPath: hidesPath,
      names: options.hasOnlyTimeouts ? inherited : options.redaction.merged(over: inherited))
  }

  /// For a copy of a request that has left its options behind.
  mutating func inherit(_ rule: RedactionRule) {
    load.hidesPath = rule.hidesPath
    load.redaction = rule.names.isEmpty ? nil : CopyOnWrite(rule.names)
  }

  /// The method and the redacted URL.
  public var description: String { "\(method) \(redactedURL)" }
  /// Hides the parts from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  /// The request as a `curl` command for a POSIX shell, with `REDACTED` for each secret and for the body.
  public var curlCommand: String {
    var words = ["curl", "--globoff", "--path-as-is"]
    if method == .head {
      words.append("--head")
    } else if method != .get || body != nil {
      words += ["--request", method.description]
    }
    if let socket = options.unixSocket { words += ["--unix-socket", socket.printable] }
    if url.userInfo != nil { words += ["--user", redactionMask] }
    for field in headers { words += ["--header", field.redacted(by: redactionRule.names)] }
    if body != nil { words += ["--data-binary", redactionMask] }
    return (words + [redactedURL]).map(ShellScript.quoted).joined(separator: " ")
  }
}

extension TransportError {
  /// For an error from an endpoint, which builds its request without knowing the transport.
  package func redacted(by options: TransferOptions, in transport: TransportContext) -> TransportError {
    guard options.hasSecretPath ?? transport.hidesPaths, let url else { return self }
    var error = self
    error.url = (try? RequestURL(url))?.redacted(by: RedactionRule(hidesPath: true))
    return error
  }
}

extension TransportError {
  /// Names the request, unless the error already names one.
  package func located(at request: TransportRequest) -> TransportError {
    guard url == nil else { return self }
    var error = self
    error.method = request.method
    error.url = request.redactedURL
    return error
  }
}
