/// Makes the `ResourceIdentity` of one transport's requests.
package final class IdentityRule: Sendable {
  private static let perRequestHeaders: Set<String> = [
    "pragma", "priority", "te", "expect", "traceparent", "tracestate", "baggage", "b3", "sentry-trace",
    "x-cloud-trace-context", "idempotency-key",
  ]
  private static let perRequestPrefixes: [String] = ["x-b3-", "x-datadog-"]
  private static let perRequestSuffixes: [String] = [
    "request-id", "requestid", "req-id", "request-num", "req-num", "correlation-id", "correlationid",
    "trace-id", "span-id",
  ]

  package let transport: TransportContext
  private let ignoredHeaders: Set<String>
  private let routes: RouteDigests

  package init(transport: TransportContext, ignoring headers: Set<String> = []) {
    self.transport = transport
    ignoredHeaders = Set(headers.map { $0.lowercased() })
    routes = RouteDigests(transport: transport)
  }

  package nonisolated(nonsending) func identity(of request: TransportRequest) async -> ResourceIdentity {
    let options = request.options.merged(over: transport.options)
    var headers = request.withUserInfoAsHeader.headers.compactMap { field -> ResourceIdentity.Pair? in
      let name = field.name.lowercased()
      return isIgnored(field, named: name) ? nil : (name, field.value)
    }
    headers.sort { $0.name < $1.name }
    return ResourceIdentity(
      request: request, url: request.resourceURL, headers: headers, partition: options.cache.partition,
      route: await routes.route(of: options, for: request))
  }

  private func isIgnored(_ field: HeaderFields.Field, named name: String) -> Bool {
    field.isHarmless || ignoredHeaders.contains(name) || Self.perRequestHeaders.contains(name)
      || Self.perRequestPrefixes.contains(where: name.hasPrefix)
      || Self.perRequestSuffixes.contains(where: name.hasSuffix)
  }
}
