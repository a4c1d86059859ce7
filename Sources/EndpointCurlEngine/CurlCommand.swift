import EndpointCore
import Foundation

/// Writes one hop as a command for the curl program. It blocks, as it reads the TLS files.
package struct CurlCommand {
  private let request: TransportRequest
  private let choice: RouteChoice
  private let environment: [String: String]
  private var script: ShellScript = ShellScript()

  package var text: String { script.text }

  package init(
    _ request: TransportRequest, options: TransferOptions, environment: [String: String]
  ) throws(TransportError) {
    try request.validate()
    self.request = request.withUserInfoAsHeader.withCookiesInOneLine
    self.environment = environment
    choice = try RouteChoice(
      origin: request.origin, settings: TransferSettings(options), isExclusive: false,
      proxies: ProxyEnvironment(environment))
    // The first keeps a .curlrc from changing what is sent.
    script.add("curl", "--disable", "--globoff", "--path-as-is")
    addConnection()
    try addProxy()
    if let tls = choice.route.tls { try add(tls) }
    if let total = options.timeouts.total, total < Timeouts.never {
      script.add("--max-time", Self.seconds(Nanoseconds(clamping: total)))
    }
    addMessage()
    guard !script.text.utf8.contains(0) else { throw .invalidRequest("an option holds a NUL") }
  }

  private mutating func addConnection() {
    let settings = choice.settings
    if let path = settings.unixSocket { script.add("--unix-socket", path) }
    if let target = settings.connectTo { script.add("--connect-to", target.curlRule) }
    for target in [choice.destination, choice.socksTarget] {
      guard let target, let addresses = target.fixedAddresses else { continue }
      script.add(
        "--resolve", "\(target.host):\(target.port):" + addresses.map(\.bracketed).joined(separator: ","))
    }
    if let family = settings.connection.family, family != .any {
      script.add(family == .ipv4 ? "--ipv4" : "--ipv6")
    }
    if let interface = settings.connection.localInterface { script.add("--interface", interface) }
    if choice.route.isCleartextHTTP2 { script.add("--http2-prior-knowledge") }
    if !settings.connection.offersHTTP2 { script.add("--http1.1") }
    if settings.limits.connectionTotal < .max {
      script.add("--connect-timeout", Self.seconds(settings.limits.connectionTotal))
    }
  }

  private mutating func addProxy() throws(TransportError) {
    guard let proxy = choice.route.proxy else { return script.add("--noproxy", "*") }
    let credentials = [proxy.username, proxy.password].map { PercentEncoding.component.encode($0 ?? "") }
      .joined(separator: ":")
    script.add(
      "--noproxy", "", "--proxy",
      credentials == ":" ? proxy.url : proxy.url.replacing("://", with: "://\(credentials)@"))
    if proxy.origin.isSecure { try add(proxy.trust, optionPrefix: "--proxy-") }
  }

  private mutating func add(_ tls: TLSOptions) throws(TransportError) {
    try add(tls.trust ?? .system, optionPrefix: "--")
    if let identity = tls.identity { try add(identity) }
    script.add(tls.minimumVersion == .v1_3 ? "--tlsv1.3" : "--tlsv1.2")
    if let version = tls.maximumVersion { script.add("--tls-max", "1.\(version.minor)") }
    let lists = [
      ("--pinnedpubkey", tls.pins?.map { "sha256//" + $0 }, ";"), ("--ciphers", tls.ciphers, ":"),
      ("--tls13-ciphers", tls.tls13Ciphers, ":"), ("--curves", tls.curves, ":"),
    ]
    for case (let option, let items?, let separator) in lists where !items.isEmpty {
      script.add(option, items.joined(separator: separator))
    }
    if let path = tls.revocationList {
      let reader = TLSFileReader(source: .trust([], revocationList: path), environment: environment)
      add("--crlfile", try reader.revocationLists(in: path).map(\.block).text, from: path)
    }
    if tls.requiresOCSPStapling == true { script.add("--cert-status") }
  }

  private mutating func add(_ trust: TLSOptions.Trust, optionPrefix prefix: String) throws(TransportError) {
    guard case .verify(let sources) = trust.policy else { return script.add(prefix + "insecure") }
    // The curl program reads these variables by rules of its own, so the command names what they come to here.
    let isRedefined = ["SSL_CERT_FILE", "SSL_CERT_DIR"].contains { environment[$0]?.isEmpty == false }
    let own = sources.filter { $0 != .system || isRedefined }
    guard !own.isEmpty else { return }
    let bundle = try TLSFileReader(source: .trust(own, revocationList: nil), environment: environment).read(
      replacing: nil
    ).authorities.text
    add(
      prefix + "cacert", bundle,
      from: {
        if own.count == 1, case .file(let path) = own[0] { path } else { environment["SSL_CERT_FILE"] }
      }())
    // With no folder named, curl would trust its built-in one too.
    let systemFolder = CurlLibrary.defaultTrustPaths.folder ?? "/etc/ssl/certs"
    script.add(prefix + "capath", own.count < sources.count ? systemFolder : "/dev/null")
  }

  private mutating func add(_ identity: TLSOptions.Identity) throws(TransportError) {
    let reader = TLSFileReader(source: .identity(identity), environment: environment)
    let snapshot = try reader.read(replacing: nil)
    let paths = reader.identityInputs(identity).map(\.path)
    // To curl, a colon in this path starts a password.
    add(
      "--cert", snapshot.primary, from: paths[0].flatMap { $0.contains(":") || $0.contains("\\") ? nil : $0 })
    if let key = snapshot.secondary {
      add("--key", key, from: paths.last ?? nil)
    } else {
      script.add("--cert-type", "P12")
    }
    if identity.password != nil { script.add("--pass", snapshot.password) }
  }

  /// Names the file if curl will find those very bytes in it. Otherwise, as for DER, the command brings them along.
  private mutating func add(_ option: String, _ bytes: Data, from path: String?) {
    guard let path, let stored = try? OpenFile(path).readAll(limit: 64 << 20), stored.range(of: bytes) != nil
    else {
      return script.add(option, file: bytes)
    }
    script.add(option, URL(fileURLWithPath: path).path)
  }

  private mutating func addMessage() {
    let method = request.method
    let body = request.body ?? ([.post, .put, .patch].contains(method) ? .data(Data()) : nil)
    if method == .head {
      script.add("--head")
    } else if method != .get || body != nil {
      script.add("--request", method.rawValue)
    }
    if request.headers["User-Agent"] == nil { script.add("--user-agent", Defaults.userAgent) }
    if choice.settings.decompresses { script.add("--compressed") }
    for field in request.headers
    where !["content-length", "transfer-encoding"].contains(field.name.lowercased()) {
      script.add("--header", field.name + (field.value.utf8.allSatisfy(\.isBlank) ? ";" : ": " + field.value))
    }
    if let body {
      for name in ["Content-Type", "Expect"] where request.headers[name] == nil {
        script.add("--header", name + ":")
      }
      script.add(body)
    }
    if request.url.mayBeRewrittenByCurl && choice.route.proxy == nil {
      script.add("--request-target", request.url.target)
    }
    script.add(request.url.absoluteString)
  }

  private static func seconds(_ span: Nanoseconds) -> String {
    String(format: "%.3f", min(max(span.inSeconds, 0.001), 2e6))
  }
}
