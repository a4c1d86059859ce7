import EndpointCore

extension Engine: EngineFacts {
  func lookUp(_ host: String, family: ConnectionOptions.Family) throws(TransportError) -> [IPAddress] {
    guard case .success(let addresses) = Resolver.askSystem(Resolver.Question(host: host, family: family))
    else {
      throw TransportError(kind: .notResponding, message: "cannot resolve \(host)", requestWasSent: false)
    }
    return addresses
  }

  func cookiePairs(for request: TransportRequest) -> [String] { cookieJar.pairs(for: request) }

  func environmentProxy(for origin: Origin) -> ProxyServer? { try? proxies.proxy(for: origin) }

}

extension Engine: CustomReflectable {
  /// Hides the environment and the open connections from `dump`.
  var customMirror: Mirror { Mirror(self, children: []) }
}
