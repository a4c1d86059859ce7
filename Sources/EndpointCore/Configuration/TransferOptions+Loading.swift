import Foundation

extension TransferOptions: Decodable {
  /// Reads options from environment variables, such as `API_TIMEOUTS_CONNECT=2s` under the prefix `API_`.
  ///
  /// A variable's name is its option's path, in upper case with underscores. What is not set stays nil, so
  /// ``merged(over:)`` can supply your own defaults. An unknown name in one of our groups is a fault, and any
  /// other is ignored.
  ///
  /// ```swift
  /// let options = try TransferOptions(environment: ProcessInfo.processInfo.environment, prefix: "API_")
  /// let transport = CurlTransport(options: options)
  /// try await transport.validate()
  /// ```
  ///
  /// - Throws: A ``ConfigurationError`` that names each variable at fault.
  public init(environment: [String: String], prefix: String) throws {
    var reader = SettingsReader(environment: environment, prefix: prefix)
    self = reader.transferOptions()
    try reader.check()
  }

  /// Reads options such as `{"timeouts": {"connect": "2s"}, "maxBodyBytes": "8MiB"}`, by the rules of the variables.
  ///
  /// Any unknown key is refused, so give the options an object of their own.
  public init(from decoder: any Decoder) throws {
    self = try SettingsReader.decode(from: decoder, groups: SettingsReader.optionGroups + ["tls.identity"]) {
      $0.transferOptions()
    }
  }
}

extension SettingsReader {
  fileprivate static let optionGroups: [String] = [
    "timeouts", "tls", "proxy", "connection", "minimumRate", "addressPolicy", "redaction",
  ]

  /// The options among the variables, as ``TransferOptions/init(environment:prefix:)`` reads them.
  public mutating func transferOptions() -> TransferOptions {
    var options = TransferOptions(
      timeouts: timeouts(), tls: tlsOptions(), proxy: proxyOptions(), unixSocket: text("unixSocket"),
      maxRedirects: read("maxRedirects") { try $0.count() }, maxBodyBytes: byteCount("maxBodyBytes"),
      maxHeaderBytes: byteCount("maxHeaderBytes"), truncateBodyAt: byteCount("truncateBodyAt"),
      followsRedirects: flag("followsRedirects"), allowsInsecureRedirects: flag("allowsInsecureRedirects"),
      decompresses: flag("decompresses"), minimumRate: minimumRate(), connection: connectionOptions(),
      addressPolicy: addressPolicy(), keepsCookies: flag("keepsCookies"),
      isSafeToRepeat: flag("isSafeToRepeat"),
      hasSecretPath: flag("hasSecretPath"),
      redaction: Redaction(
        revealing: Set(read("redaction.revealing") { try $0.items() } ?? []),
        hiding: Set(read("redaction.hiding") { try $0.items() } ?? [])))
    options.trace = flag("trace").map { $0 ? .standardError : .off }
    // An environment has the daemon's own names too. A decoder's object has only ours.
    rejectUnknownKeys(in: Self.optionGroups + (prefix == nil ? [""] : []))
    if prefix != nil { rejectSlips(outside: Self.optionGroups) }
    return options
  }

  private mutating func timeouts() -> Timeouts {
    Timeouts(
      queue: duration("timeouts.queue"), resolve: limit("timeouts.resolve"),
      connect: limit("timeouts.connect"),
      tlsHandshake: limit("timeouts.tlsHandshake"), firstByte: limit("timeouts.firstByte"),
      idle: limit("timeouts.idle"), total: limit("timeouts.total"))
  }

  /// Other tools take zero for no limit, and here it would fail every request.
  mutating func limit(_ key: String) -> Duration? {
    read(key) { value in
      let limit = try value.duration()
      guard limit > .zero else {
        throw UnusableValue("a limit of zero has already run out. Write never for no limit.")
      }
      return limit
    }
  }

  private mutating func minimumRate() -> MinimumRate? {
    func parse(_ value: SettingValue) throws -> Int {
      try Quantity.byteCount(try value.text().replacing("/s", with: ""))
    }
    let keys = ("minimumRate", "minimumRate.bytesPerSecond")
    let rate = either(read(keys.0, parse), read(keys.1, parse), keys.0, keys.1)
    guard let window = limit("minimumRate.window") else {
      return rate.map { MinimumRate(bytesPerSecond: $0) }
    }
    if !isGiven(keys.0) && !isGiven(keys.1) { report("minimumRate.window", "it needs \(name(of: keys.0))") }
    return rate.map { MinimumRate(bytesPerSecond: $0, over: window) }
  }

  private mutating func proxyOptions() -> ProxyOptions? {
    let text = either(secret("proxy"), secret("proxy.url"), "proxy", "proxy.url")?.unquoted
    let username = secret("proxy.username")?.unquoted
    let password = secret("proxy.password")
    let trust = trust("proxy.trust")
    let key = ["proxy.url", "proxyFile", "proxy.urlFile"].first(where: isGiven) ?? "proxy"
    let keywords: [String: ProxyOptions] = [
      "direct": .direct, "none": .direct, "off": .direct, "false": .direct, "environment": .environment,
    ]
    guard let text, keywords[text.lowercased()] == nil else {
      if username != nil || password != nil || trust != nil {
        report(key, "the proxy's credentials or trust are set, so this must be its URL")
      }
      return text.flatMap { keywords[$0.lowercased()] }
    }
    if (try? SettingValue.text(text).flag()) != nil {
      report(key, "it must be the proxy's URL, direct or environment")
    }
    let options = ProxyOptions(
      choice: .server(url: text, username: username, password: password, trust: trust ?? .system))
    do {
      _ = try ProxyServer(chosenBy: options)
    } catch {
      report(key, error.message)
    }
    return options
  }

  private mutating func connectionOptions() -> ConnectionOptions {
    var options = ConnectionOptions(
      httpVersion: read("connection.httpVersion") {
        try $0.choice(ConnectionOptions.VersionChoice.spellings)
      },
      connectTo: text("connection.connectTo"), addresses: read("connection.addresses", Self.addresses),
      family: read("connection.family") { try $0.choice(ConnectionOptions.Family.spellings) },
      localInterface: text("connection.localInterface"), keepAlive: duration("connection.keepAlive"),
      maxIdleTime: duration("connection.maxIdleTime"), maxAge: duration("connection.maxAge"))
    options.multiplexesAllMethods = flag("connection.multiplexesAllMethods")
    return options
  }

  /// An object, or text such as `db=10.0.0.1,10.0.0.2 cache=10.0.0.3`.
  private static func addresses(_ value: SettingValue) throws -> [String: [String]] {
    if case .table(let table) = value { return try table.mapValues { try $0.items() } }
    var table: [String: [String]] = [:]
    var host: String?
    for item in try value.items() {
      let halves = item.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
      if halves.count == 2 { host = halves[0] }
      guard let host, let address = halves.last, IPAddress(address.filter { $0 != "[" && $0 != "]" }) != nil
      else {
        throw UnusableValue("\(Quantity.quoted(item)) does not fit the form host=10.0.0.1,10.0.0.2")
      }
      table[host, default: []].append(address)
    }
    return table
  }

  /// Ranges to allow, with nothing that they are added to, are the only ones allowed.
  private mutating func addressPolicy() -> AddressPolicy? {
    let advice = "Remove it, or give addresses or CIDR blocks."
    func ranges(_ value: SettingValue) throws -> [String] {
      let items = try value.items()
      guard !items.isEmpty || value == .list([]) else {
        throw UnusableValue("it holds no address. \(advice)")
      }
      guard let malformed = items.first(where: { IPRange($0) == nil }) else { return items }
      throw UnusableValue("\(Quantity.quoted(malformed)) is not an IP address or a CIDR block")
    }
    func parse(_ value: SettingValue) throws -> AddressPolicy {
      try (try? value.choice([(["any"], AddressPolicy.any), (["publicOnly", "public"], .publicOnly)]))
        ?? .only(ranges(value))
    }
    let keys = ("addressPolicy", "addressPolicy.base")
    let base = either(
      read(keys.0, ifEmpty: advice, parse), read(keys.1, ifEmpty: advice, parse), keys.0, keys.1)
    let allowed = read("addressPolicy.allow", ifEmpty: base == nil ? advice : nil, ranges)
    let denied = read("addressPolicy.deny", ifEmpty: advice, ranges)
    guard base != nil || allowed != nil || denied != nil else { return nil }
    return (base ?? (allowed == nil ? .any : .only([]))).allowing(allowed ?? []).denying(denied ?? [])
  }
}

extension ConnectionOptions.VersionChoice {
  static var spellings: [(names: [String], value: Self)] {
    [
      (["automatic", "auto"], .automatic), (["http1Only", "http1", "http1.1", "1.1"], .http1Only),
      (["http2", "h2", "2"], .http2), (["cleartextHTTP2", "h2c"], .cleartextHTTP2),
    ]
  }
}

extension ConnectionOptions.Family {
  static var spellings: [(names: [String], value: Self)] {
    [(["any"], .any), (["ipv4", "4"], .ipv4), (["ipv6", "6"], .ipv6)]
  }
}
