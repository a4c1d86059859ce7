import EndpointCore
import Foundation

/// Finds the faults that a transport's requests would meet, without making a connection. It blocks, as it reads files.
///
/// A request stops at the first fault. So here each setting is given alone to the very code that a request runs.
struct ConfigurationCheck {
  let options: TransferOptions
  let environment: [String: String]
  let time: TimeSource
  private(set) var problems: [ConfigurationError.Problem] = []
  /// What is odd, and fails no request.
  private(set) var warnings: [String] = []
  /// Our own, if it could be read and is valid now.
  var certificate: TLSDetails.Certificate?

  init(_ context: TransportContext, limits: ConnectionLimits, environment: [String: String]) {
    options = context.options
    time = context.time
    self.environment = environment
    if limits.perHost <= 0 { report("maxConnectionsPerHost", "it must be above zero") }
    if limits.total <= 0 { report("maxConnections", "it must be above zero") }
    checkLimits()
    checkConnection()
    checkFixedAddresses()
    checkProxy()
    guard attempt("libcurl", { () throws(TransportError) in try CurlLibrary.start() }) != nil else { return }
    checkHandshake()
    checkFiles()
  }

  mutating func report(_ setting: String, _ message: String) {
    problems.append(ConfigurationError.Problem(setting, message))
  }

  mutating func warn(_ message: String) { warnings.append(message) }

  @discardableResult
  mutating func attempt<Value>(_ setting: String, _ check: () throws(TransportError) -> Value) -> Value? {
    do {
      return try check()
    } catch {
      report(setting, error.message)
      return nil
    }
  }

  /// Tries one setting on the engine and on libcurl. Returns whether both took it.
  @discardableResult
  mutating func tryAlone(_ setting: String, _ set: (inout TransferOptions) -> Void) -> Bool {
    var alone = TransferOptions()
    set(&alone)
    guard !alone.isEmpty else { return true }
    return attempt(setting) { () throws(TransportError) in try TrialHandle.apply(alone) } != nil
  }

  private mutating func checkLimits() {
    let phases: [(Timeouts.Phase, WritableKeyPath<Timeouts, Duration?>)] = [
      (.resolve, \.resolve), (.connect, \.connect), (.tlsHandshake, \.tlsHandshake),
      (.firstByte, \.firstByte),
      (.idle, \.idle), (.total, \.total),
    ]
    for (phase, path) in phases {
      tryAlone("timeouts.\(phase)") { [options] in
        $0.timeouts[keyPath: path] = options.timeouts[keyPath: path]
      }
    }
    tryAlone("minimumRate", \.minimumRate)
    tryAlone("maxRedirects", \.maxRedirects)
    tryAlone("maxBodyBytes", \.maxBodyBytes)
    tryAlone("maxHeaderBytes", \.maxHeaderBytes)
    if (0..<"HTTP/2 200\r\n\r\n".utf8.count).contains(options.maxHeaderBytes ?? .max) {
      report("maxHeaderBytes", "no response's head is that small")
    }
    tryAlone("truncateBodyAt", \.truncateBodyAt)
  }

  @discardableResult
  mutating func tryAlone<Value>(_ setting: String, _ path: WritableKeyPath<TransferOptions, Value>) -> Bool {
    tryAlone(setting) { [options] in $0[keyPath: path] = options[keyPath: path] }
  }

  private mutating func checkConnection() {
    tryAlone("unixSocket", \.unixSocket)
    tryAlone("connection.httpVersion", \.connection.httpVersion)
    tryAlone("connection.connectTo", \.connection.connectTo)
    for (host, addresses) in (options.connection.addresses ?? [:]).sorted(by: { $0.key < $1.key }) {
      tryAlone("connection.addresses") { $0.connection.addresses = [host: addresses] }
    }
    for range in options.addressPolicy?.malformedRanges ?? [] {
      tryAlone("addressPolicy") { $0.addressPolicy = .only([range]) }
    }
    let setting = "connection.localInterface"
    if tryAlone(setting, \.connection.localInterface), let interface = options.connection.localInterface,
      !NetworkProbe.isLocal(interface)
    {
      report(setting, "this machine has no interface or address \"\(interface.printable)\"")
    }
  }

  private mutating func checkFixedAddresses() {
    if let path = options.unixSocket, (1...107).contains(path.utf8.count), FileStamp(path: path) == nil {
      warn("unixSocket: there is no \(path.printable) yet")
    }
    guard let settings = try? TransferSettings(options), settings.unixSocket == nil else { return }
    var lists = settings.addresses.sorted { $0.key < $1.key }.map { ("connection.addresses", $0.value) }
    if let address = settings.connectTo.flatMap({ IPAddress(host: $0.origin.host) }) {
      lists.append(("connection.connectTo", [address]))
    }
    let family = options.connection.family ?? .any
    for (setting, addresses) in lists {
      let usable = addresses.filter { family == .any || $0.isIPv4 == (family == .ipv4) }
      let text = addresses.map(\.description).joined(separator: ", ")
      if usable.isEmpty {
        report(setting, "connection.family rules \(text) out")
      } else if !usable.contains(where: settings.policy.allows) {
        report(setting, "the address policy forbids \(text)")
      }
    }
  }

  private mutating func checkProxy() {
    var hasProxy = options.proxy.map { $0 != .direct && $0 != .environment } ?? false
    if options.unixSocket == nil && hasProxy { tryAlone("proxy", \.proxy) }
    if options.unixSocket == nil && options.proxy ?? .environment == .environment {
      for variable in ProxyEnvironment(environment).variablesInUse {
        hasProxy = true
        guard
          let server = attempt(
            variable.name, { () throws(TransportError) in try ProxyServer(variable.value) })
        else { continue }
        if server.origin.isSecure { checkTrust(.system, named: variable.name) }
      }
    }
    guard options.addressPolicy ?? .any != .any, hasProxy || options.unixSocket != nil else { return }
    report("addressPolicy", RouteChoice.policyConflict(isWithProxy: options.unixSocket == nil).message)
  }
}
