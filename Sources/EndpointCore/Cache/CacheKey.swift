/// Where an entry is kept. It may hold secrets, so only digests of it go to disk.
struct CacheKey: Hashable, Sendable {
  /// The URL. All its entries go when it is changed.
  let resource: String
  /// Everything else that must be the same.
  var asker: String

  /// The place for a second variant, when the first has the key itself.
  func adding(variant: String) -> CacheKey {
    CacheKey(resource: resource, asker: asker + "\nvariant " + variant)
  }
}

/// Decides which requests may share an entry.
///
/// Any header may be a credential, so all count but those that are known not to be.
struct CacheKeyRule: Sendable {
  private static let perRequestHeaders: Set<String> = [
    "pragma", "priority", "te", "expect", "traceparent", "tracestate", "baggage", "b3", "sentry-trace",
    "x-cloud-trace-context", "idempotency-key",
  ]
  private static let perRequestPrefixes: [String] = ["x-b3-", "x-datadog-"]
  private static let perRequestSuffixes: [String] = [
    "request-id", "requestid", "req-id", "request-num", "req-num", "correlation-id", "correlationid",
    "trace-id", "span-id",
  ]

  private let ignoredHeaders: Set<String>

  init(ignoring names: Set<String>) { ignoredHeaders = Set(names.map { $0.lowercased() }) }

  static func resource(of url: RequestURL, for request: TransportRequest) -> String {
    request.context.replicas.representative(of: url).absoluteString
  }

  /// `route` is the digest of the connection's settings.
  func key(for request: TransportRequest, route: String, cookies: [String], partition: String?) -> CacheKey {
    var lines = request.withUserInfoAsHeader.headers.compactMap { field -> (name: String, value: String)? in
      let name = field.name.lowercased()
      return isIgnored(field, named: name) || (partition != nil && Self.isCredential(name))
        ? nil : (name, field.value)
    }
    lines.sort { $0.name < $1.name }
    var asker = route
    for line in lines { asker += "\nheader \(line.name): \(line.value)" }
    for cookie in cookies.sorted() { asker += "\ncookie " + cookie }
    for name in partition.map({ [$0] }) ?? request.context.signerNames {
      asker += "\npartition \(name.utf8.count) \(name)"
    }
    return CacheKey(resource: Self.resource(of: request.url, for: request), asker: asker)
  }

  /// A digest of what the request says under the names that a response varies by (RFC 9111 §4.1).
  func variant(of request: TransportRequest, by names: [String], decompresses: Bool, hasPartition: Bool)
    -> String
  {
    guard !names.isEmpty else { return "" }
    let lines = names.filter { !(hasPartition && Self.isCredential($0)) }.map { name in
      let value =
        request.headers[name] ?? (name == "accept-encoding" && decompresses ? ContentCoding.accepted : nil)
      let isList = name.hasPrefix("accept")
      return name + (value.map { ":" + (isList ? $0.lowercased().filter { $0 != " " } : $0) } ?? "")
    }
    // The key has kept askers apart. This only tells one asker's variants apart.
    return fingerprint(lines.joined(separator: "\n").utf8)
  }

  private func isIgnored(_ field: HeaderFields.Field, named name: String) -> Bool {
    field.isHarmless || ignoredHeaders.contains(name) || Self.perRequestHeaders.contains(name)
      || Self.perRequestPrefixes.contains(where: name.hasPrefix)
      || Self.perRequestSuffixes.contains(where: name.hasSuffix)
  }

  private static func isCredential(_ name: String) -> Bool {
    SecretFinder(secretNames: []).isSecret(HiddenValues.Value(source: .header(name), text: ""))
  }
}
