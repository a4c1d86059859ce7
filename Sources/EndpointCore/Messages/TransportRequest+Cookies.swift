extension TransportRequest {
  /// Takes the jar's cookies for this hop, if it uses the jar.
  package mutating func takeStoredCookies(from transport: TransportContext) {
    if usesJar(of: transport) { storedCookies = transport.engine?.cookiePairs(for: self) ?? [] }
  }

  func usesJar(of transport: TransportContext) -> Bool {
    (options.hasOnlyTimeouts ? nil : options.keepsCookies) ?? transport.keepsCookies
  }

  /// The request as it is sent. Servers expect all cookies in one line (RFC 6265 §5.4).
  package var withCookiesInOneLine: TransportRequest {
    guard !storedCookies.isEmpty || headers.contains(name: "Cookie") else { return self }
    let line = (storedCookies + headers.values(for: "Cookie").filter { !$0.isEmpty }).joined(separator: "; ")
    var request = self
    request.headers["Cookie"] = line.isEmpty ? nil : line
    request.storedCookies = []
    return request
  }
}

extension HeaderFields {
  /// The cookies of a request's own `Cookie` lines.
  package var cookies: [(name: String, value: String)] {
    values(for: "Cookie").flatMap { $0.split(separator: ";") }.map(Self.cookie)
  }

  package static func cookie(_ pair: some StringProtocol) -> (name: String, value: String) {
    let name = pair.prefix { $0 != "=" }
    return (String(name).trimmingPasteMarks, String(pair.dropFirst(name.count + 1)))
  }
}
