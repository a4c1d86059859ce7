import EndpointCore

extension Engine: EngineFacts {
  func lookUp(_ host: String, family: ConnectionOptions.Family) throws(TransportError) -> [IPAddress] {
    guard case .success(let addresses) = Resolver.askSystem(Resolver.Question(host: host, family: family))
    else {
      throw TransportError(kind: .notResponding, message: "cannot resolve \(host)", requestWasSent: false)
    }
    return addresses
  }

  func hasEnvironmentProxy(for origin: Origin) -> Bool {
    (try? ProxyEnvironment(environment).proxy(for: origin)) != nil
  }
}
