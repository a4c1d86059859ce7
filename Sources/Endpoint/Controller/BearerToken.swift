import EndpointCore
import Synchronization

/// A controller's token, and the one origin that may see it.
final class BearerToken: Sendable {
  private struct State {
    var header: String?
    /// Nil if nothing has named the origin.
    var home: Result<Origin, TransportError>?
  }

  private let state: Locked<State> = Locked(State())
  /// Spares a controller without a token the lock.
  private let isSet: Atomic<Bool> = Atomic(false)

  /// A new token with no home of its own keeps that of the last one.
  func set(_ token: String?, home: ServerURL?) {
    state.withLock { state in
      state.header = token.map { "Bearer " + $0.bareToken }
      if home != nil || token == nil { state.home = home?.parsed.map(\.origin) }
      isSet.store(token != nil, ordering: .releasing)
    }
  }

  var isPresent: Bool { isSet.load(ordering: .acquiring) }

  /// The header that a request to `origin` would get.
  func peek(for origin: Origin) -> String? {
    state.withLock { state in (try? state.home?.get()) == origin ? state.header : nil }
  }

  /// Replaces the token that `attach` gave the request, if it did, with the current one.
  func renew(in request: inout TransportRequest) throws(TransportError) {
    if request.load.hasControllersToken { request.headers["Authorization"] = nil }
    try attach(to: &request)
  }

  func attach(to request: inout TransportRequest) throws(TransportError) {
    guard isPresent, !request.hasOwnCredentials else { return }
    let current = state.withLock { $0 }
    guard let header = current.header else { return }
    guard case .success(let home) = current.home else {
      throw TransportError.invalidRequest(
        "the bearer token belongs to no server, and must not go to just any. Pass an http or https URL as origin: to addAuthBearer, or set defaultServerUrl."
      ).located(at: request)
    }
    guard request.isMeant(for: home) else { return }
    request.headers.add("Authorization", header)
    request.load.hasControllersToken = true
  }
}
