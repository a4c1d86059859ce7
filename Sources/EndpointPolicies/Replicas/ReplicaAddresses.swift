import EndpointCore

/// The addresses of a name whose every address is a replica.
struct ReplicaAddresses: Sendable {
  private let origin: Origin
  private let options: TransferOptions
  private let hasEnvironmentProxy: Bool
  private let lookedUp: RenewedValue<[String]>

  /// Nil if there is nothing to choose from, as for an IP address or a transport that is not the engine.
  init?(of origin: Origin, interval: Duration, context: TransportContext) {
    guard let engine = context.engine, IPAddress(host: origin.host) == nil else { return nil }
    self.origin = origin
    options = context.options
    hasEnvironmentProxy = engine.environmentProxy(for: origin) != nil
    var uncounted = context
    uncounted.tally = nil
    lookedUp = RenewedValue(
      "lookup", timeout: options.timeouts.resolve ?? Defaults.resolve, context: uncounted
    ) { [options] in
      var seen: Set<IPAddress> = []
      let found = try engine.lookUp(origin.host, family: options.connection.family ?? .any)
      return .init(
        found.filter { seen.insert($0).inserted }.map(\.description), expiresIn: nil, renewAfter: interval)
    }
  }

  /// Nil if the request does not go to the name's addresses, or cannot be told them.
  func names(for request: TransportRequest) async throws -> [String]? {
    let merged = request.options.merged(over: options)
    let isDirect =
      merged.proxy == .direct || (merged.proxy ?? .environment == .environment && !hasEnvironmentProxy)
    guard isDirect, merged.unixSocket == nil, merged.connection.connectTo?.isEmpty != false else {
      return nil
    }
    if let fixed = merged.connection.addresses?.first(where: { $0.key.equalsIgnoringCase(origin.host) })?
      .value
    {
      return fixed.isEmpty ? nil : fixed
    }
    guard !origin.isLoopback else { return nil }
    do {
      return try await lookedUp.ticket(by: lookedUp.wait(by: request))
        .value
    } catch let error as TransportError where error.kind == .notResponding && error.timeout == nil {
      // The engine's own lookup tells an outage of the network from one of the name.
      return nil
    } catch let error as TransportError {
      throw error.sent(false)
    }
  }

  /// After a failure the list may be out of date.
  func lookUpSoon() { lookedUp.renew(within: .second) }
}
