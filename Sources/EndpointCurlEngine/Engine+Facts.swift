import EndpointCore

extension Engine: EngineFacts {
  package func lookUp(_ host: String, family: ConnectionOptions.Family) throws(TransportError) -> [IPAddress]
  {
    guard case .success(let addresses) = Resolver.askSystem(Resolver.Question(host: host, family: family))
    else {
      throw TransportError(kind: .notResponding, message: "cannot resolve \(host)", requestWasSent: false)
    }
    return addresses
  }

  package func cookiePairs(for request: TransportRequest) -> [String] { cookieJar.pairs(for: request) }

  package func environmentProxy(for origin: Origin) -> ProxyServer? { try? proxies.proxy(for: origin) }

}

extension Engine: CustomReflectable {
  /// Hides the environment and the open connections from `dump`.
  package var customMirror: Mirror { Mirror(self, children: []) }
}
