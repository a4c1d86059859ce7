import EndpointCore
import Foundation

/// Merged options, checked and with the defaults filled in. A transport's own are worked out once.
final class TransferSettings: Sendable {
  struct ConnectTarget: Sendable {
    let origin: Origin
    let hasPort: Bool

    var curlRule: String { "::\(origin.bracketedHost):\(hasPort ? "\(origin.port)" : "")" }
  }

  let limits: PhaseLimits
  let bodyRules: BodyRules
  let maxHeaderBytes: Int
  let decompresses: Bool
  let tls: TLSOptions
  let connection: ConnectionOptions
  let connectTo: ConnectTarget?
  let addresses: [String: [IPAddress]]
  let proxy: ProxyServer?
  let usesEnvironmentProxy: Bool
  let unixSocket: String?
  let policy: AddressPolicy
  let keepsCookies: Bool

  init(_ options: TransferOptions) throws(TransportError) {
    limits = try PhaseLimits(options.timeouts, minimumRate: options.minimumRate)
    bodyRules = BodyRules(options)
    let counts = [
      ("maxRedirects", options.maxRedirects), ("maxBodyBytes", options.maxBodyBytes),
      ("maxHeaderBytes", options.maxHeaderBytes),
      ("truncateBodyAt", options.truncateBodyAt),
    ]
    if let (name, _) = counts.first(where: { $1 ?? 0 < 0 }) { throw .invalidRequest("\(name) is negative") }
    maxHeaderBytes = options.maxHeaderBytes ?? Defaults.maxHeaderBytes
    decompresses = options.decompresses ?? true
    tls = try Self.checked(options.tls)
    // A request that has crossed origins says "none" outright. It may still share a pool with those that are silent.
    var connection = options.connection
    if connection.connectTo == "" { connection.connectTo = nil }
    self.connection = connection
    connectTo = try connection.connectTo.map(Self.connectTarget)
    addresses = try Self.addresses(connection.addresses ?? [:])
    unixSocket = options.unixSocket
    if let unixSocket, !(1...107).contains(unixSocket.utf8.count) {
      throw .invalidRequest("the unix socket's path must have from 1 to 107 bytes")
    }
    usesEnvironmentProxy = options.proxy ?? .environment == .environment && unixSocket == nil
    proxy = unixSocket == nil ? try ProxyServer(chosenBy: options.proxy) : nil
    policy = options.addressPolicy ?? .any
    if let range = policy.malformedRanges.first {
      throw .invalidRequest(
        "the address policy's \"\(range.printable)\" is not an IP address or a CIDR block")
    }
    keepsCookies = options.keepsCookies ?? false
  }

  private static func connectTarget(_ text: String) throws(TransportError) -> ConnectTarget {
    let authority = IPAddress(text)?.bracketed ?? text
    guard let url = try? RequestURL("http://" + authority), url.target == "/", url.userInfo == nil else {
      throw .invalidRequest("connectTo must be a host or host:port, not \"\(text.printable)\"")
    }
    return ConnectTarget(
      origin: url.origin,
      hasPort: authority.reversed().first { !$0.isNumber } == ":" && !authority.hasSuffix(":"))
  }

  private static func addresses(_ table: [String: [String]]) throws(TransportError) -> [String: [IPAddress]] {
    var parsed: [String: [IPAddress]] = [:]
    for (name, texts) in table {
      let addresses = texts.compactMap { IPAddress($0.filter { $0 != "[" && $0 != "]" }) }
      guard let url = try? RequestURL("http://" + name), !texts.isEmpty, addresses.count == texts.count else {
        throw .invalidRequest("the addresses for \"\(name.printable)\" must be one or more IP addresses")
      }
      parsed[url.origin.host] = addresses
    }
    return parsed
  }

  private static func checked(_ tls: TLSOptions) throws(TransportError) -> TLSOptions {
    if let maximum = tls.maximumVersion, maximum.minor < (tls.minimumVersion ?? .v1_2).minor {
      throw .tls(.version, "the maximum TLS version is below the minimum")
    }
    if tls.trust == .dangerouslyAcceptAnyCertificate && tls.revocationList != nil {
      throw .tls(.unsupportedOption, "a revocation list cannot be checked while any certificate is accepted")
    }
    var checked = tls
    if tls.identity == .anonymous { checked.identity = nil }
    checked.pins = try tls.pins?.map(PublicKeyPin.normalized)
    return checked
  }
}
