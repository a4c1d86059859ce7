extension TransferOptions: CustomStringConvertible, CustomReflectable {
  /// Each value in force, on a line of its own. Defaults are marked, and no password or key is shown.
  public var description: String {
    var lines = SettingLines()
    describeTimeouts(in: &lines)
    describeTLS(in: &lines)
    lines.add("proxy", proxy.map(Self.text), or: "environment")
    if case .server(_, _, _, let trust) = proxy?.choice, trust != .system {
      lines.add("proxy.trust", Self.text(of: trust), or: "")
    }
    lines.add("unixSocket", unixSocket)
    lines.add("addressPolicy", addressPolicy?.text, or: "any")
    describeConnection(in: &lines)
    lines.add(
      "maxBodyBytes", maxBodyBytes.map(Quantity.text),
      or: "\(Quantity.text(ofBytes: Defaults.maxBodyBytesInMemory)) in memory")
    lines.add(
      "maxHeaderBytes", maxHeaderBytes.map(Quantity.text), or: Quantity.text(ofBytes: Defaults.maxHeaderBytes)
    )
    lines.add("truncateBodyAt", truncateBodyAt.map(Quantity.text))
    lines.add("decompresses", decompresses, or: true)
    lines.add("followsRedirects", followsRedirects, or: true)
    lines.add("maxRedirects", maxRedirects, or: Defaults.maxRedirects)
    lines.add("allowsInsecureRedirects", allowsInsecureRedirects, or: false)
    lines.add("keepsCookies", keepsCookies, or: false)
    lines.add("isSafeToRepeat", isSafeToRepeat?.description, or: "by method")
    lines.add("hasSecretPath", hasSecretPath, or: false)
    lines.add("trace", trace?.text, or: "as ENDPOINT_TRACE says")
    if !redaction.isEmpty {
      lines.add("redaction.revealing", redaction.revealing.sorted().joined(separator: ", "))
      lines.add("redaction.hiding", redaction.hiding.sorted().joined(separator: ", "))
    }
    if cache != CacheOptions() {
      lines.add("cache.partition", cache.partition.map { _ in redactionMask })
      lines.add("cache.lastGoodAnswer", cache.lastGoodAnswer.map(Quantity.text))
    }
    return lines.text
  }

  /// Has `dump` show only the description.
  public var customMirror: Mirror { Mirror(self, children: []) }

  private func describeTimeouts(in lines: inout SettingLines) {
    lines.add("timeouts.queue", timeouts.queue, or: Defaults.queue)
    lines.add("timeouts.resolve", timeouts.resolve, or: Defaults.resolve)
    lines.add("timeouts.connect", timeouts.connect, or: Defaults.connect)
    lines.add("timeouts.tlsHandshake", timeouts.tlsHandshake, or: Defaults.tlsHandshake)
    lines.add("timeouts.firstByte", timeouts.firstByte, or: Defaults.firstByte)
    lines.add("timeouts.idle", timeouts.idle, or: Defaults.idle)
    lines.add(
      "timeouts.total", timeouts.total.map(Quantity.text),
      or: "\(Quantity.text(of: .nanoseconds(Defaults.total))), and never for a file or a stream")
    lines.add(
      "minimumRate",
      minimumRate.map {
        "\(Quantity.text(ofBytes: $0.bytesPerSecond))/s over \(Quantity.text(of: $0.window))"
      })
  }

  private func describeTLS(in lines: inout SettingLines) {
    func list(_ items: [String]?) -> String? {
      items.flatMap { $0.isEmpty ? nil : $0.joined(separator: ", ") }
    }
    lines.add("tls.trust", tls.trust.map(Self.text), or: "system")
    lines.add("tls.identity", tls.identity.map(Self.text))
    lines.add("tls.pins", list(tls.pins))
    lines.add("tls.minimumVersion", tls.minimumVersion, or: .v1_2)
    lines.add("tls.maximumVersion", tls.maximumVersion?.description)
    lines.add("tls.ciphers", list(tls.ciphers), or: "OpenSSL's")
    lines.add("tls.tls13Ciphers", list(tls.tls13Ciphers), or: "OpenSSL's")
    lines.add("tls.curves", list(tls.curves), or: "OpenSSL's")
    lines.add("tls.revocationList", tls.revocationList)
    lines.add("tls.requiresOCSPStapling", tls.requiresOCSPStapling, or: false)
    lines.add("tls.recordsDetails", tls.recordsDetails, or: false)
  }

  private func describeConnection(in lines: inout SettingLines) {
    let addresses = connection.addresses?.sorted { $0.key < $1.key }.map {
      "\($0.key)=\($0.value.joined(separator: ","))"
    }
    lines.add("connection.httpVersion", connection.httpVersion?.name, or: "automatic")
    lines.add("connection.connectTo", connection.connectTo)
    lines.add("connection.addresses", addresses?.joined(separator: " "))
    lines.add("connection.family", connection.family?.name, or: "any")
    lines.add("connection.localInterface", connection.localInterface)
    lines.add("connection.keepAlive", connection.keepAlive, or: Defaults.keepAlive)
    lines.add("connection.maxIdleTime", connection.maxIdleTime, or: Defaults.maxIdleTime)
    lines.add("connection.maxAge", connection.maxAge, or: Timeouts.never)
    lines.add("connection.multiplexesAllMethods", connection.multiplexesAllMethods, or: false)
  }

  private static func text(of proxy: ProxyOptions) -> String {
    guard case .server = proxy.choice else { return proxy.description }
    guard let server = try? ProxyServer(chosenBy: proxy) else { return "a malformed URL" }
    return server.url + (server.username == nil && server.password == nil ? "" : ", with credentials")
  }

  private static func text(of trust: TLSOptions.Trust) -> String {
    guard case .verify(let sources) = trust.policy else { return "dangerouslyAcceptAnyCertificate" }
    return sources.map { source in
      switch source {
      case .system: "system"
      case .file(let path), .directory(let path): path.printablePath
      case .pem(let data): "\(data.count) bytes in memory"
      }
    }.joined(separator: ", ")
  }

  private static func text(of identity: TLSOptions.Identity) -> String {
    func place(_ source: TLSOptions.Identity.Source) -> String {
      if case .file(let path) = source { path.printablePath } else { "in memory" }
    }
    let password = identity.password == nil ? "" : ", with a password"
    return switch identity.form {
    case .anonymous: "none"
    case .pair(let certificate, let key): "certificate \(place(certificate)), key \(place(key))\(password)"
    case .pkcs12(let bundle): "PKCS#12 \(place(bundle))\(password)"
    }
  }
}

private struct SettingLines {
  private var lines: [String] = []

  var text: String { lines.joined(separator: "\n") }

  mutating func add(_ key: String, _ value: String?, or fallback: String = "none") {
    lines.append("\(key) = " + (value?.printable(limit: 2000) ?? fallback + " (default)"))
  }

  mutating func add(_ key: String, _ value: Duration?, or fallback: Duration) {
    add(key, value.map(Quantity.text), or: Quantity.text(of: fallback))
  }

  mutating func add<Value: CustomStringConvertible>(_ key: String, _ value: Value?, or fallback: Value) {
    add(key, value?.description, or: fallback.description)
  }
}
