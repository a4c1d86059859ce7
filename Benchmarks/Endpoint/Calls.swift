import BenchHarness
import Endpoint

/// The real call, and a small GET with one feature at a time.
extension EndpointBench {
  private static let token: AccessToken = AccessToken(
    "0123456789abcdef0123456789abcdef", expiresIn: .seconds(3600))

  /// A JSON POST with its own id, query, header and timeout, through `authorizing` and `retrying`.
  func measureRealCall() async throws {
    let api = try client(over: transport.authorizing(origin: job.url) { Self.token }.retrying())
    let isClassModel = job.work == "call-class"
    try await job.measure { id in
      let options = TransferOptions(timeouts: Timeouts(total: .seconds(5)))
      let headers = ["X-Request-ID": "\(id)"]
      let item: Item =
        if isClassModel {
          try await api.load(
            CodableEndpoint<Item>(
              pathPrefix: "items", method: .post, objId: "\(id)", queryParams: ["view": "full"],
              json: Order(id: id),
              headers: headers,
              options: options))
        } else {
          try await api.post(
            "items/\(id)", json: Order(id: id), query: ["view": "full"], headers: headers, options: options)
        }
      item.check()
    }
  }

  func measureFeature(_ feature: Substring) async throws {
    let api = try client(over: decoratedTransport(for: feature))
    let makeEndpoint: @Sendable (Int) -> CodableEndpoint<Item> =
      switch feature {
      case "timeout":
        { _ in
          CodableEndpoint(
            pathPrefix: "items/1", options: TransferOptions(timeouts: Timeouts(firstByte: .seconds(5))))
        }
      case "statuses": { _ in CodableEndpoint(pathPrefix: "items/1", statusCodes: [200]) }
      case "subclass": { _ in ItemEndpoint(pathPrefix: "items/1") }
      case "post": { CodableEndpoint(pathPrefix: "items/1", method: .post, json: Order(id: $0)) }
      default: { _ in CodableEndpoint(pathPrefix: "items/1") }
      }
    try await job.measure { try await api.load(makeEndpoint($0)).check() }
  }

  func measureHedging() async throws {
    let api = try client(over: transport.hedging(after: .milliseconds(30)))
    try await job.measure { _ in
      job.check(status: 200, length: try await api.load(Endpoint<Data>(pathPrefix: path)).count)
    }
  }

  private func decoratedTransport(for feature: Substring) -> any HTTPTransport {
    switch feature {
    case "secret": CurlTransport(options: TransferOptions(hasSecretPath: true))
    case "authorizing": transport.authorizing(origin: job.url) { Self.token }
    case "retrying": transport.retrying()
    case "limited": transport.rateLimited(perSecond: 1e9, burst: 1000)
    case "balancing":
      transport.balancing(across: [
        job.url.deletingLastPathComponent(), job.url.appending(path: "../../v2").standardized,
      ])
    case "observer": transport.observed(by: IdleObserver())
    default: transport
    }
  }

  private func client(over transport: any HTTPTransport) throws -> Controller {
    try Controller(baseURL: job.url.deletingLastPathComponent().absoluteString, transport: transport)
  }
}

private final class ItemEndpoint: CodableEndpoint<Item> {}

private struct IdleObserver: LoadObserver {
  func willStart(_ step: inout LoadStep) {}
  func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: Void) {}
}
