import EndpointCore
import Synchronization

/// A controller's token, and the one origin that may see it.
final class BearerToken: Sendable {
  private struct State {
    var header: String?
    /// Nil until the first request, if nothing else names the origin.
    var home: Result<Origin, TransportError>?
    var isHomeGuessed: Bool = false
  }

  private let state: Locked<State> = Locked(State())
  /// Spares a controller without a token the lock.
  private let isSet: Atomic<Bool> = Atomic(false)

  /// A new token with no home of its own keeps a home that was learned for the last one.
  func set(_ token: String?, home: ServerURL?) {
    state.withLock { state in
      state.header = token.map { "Bearer " + $0.bareToken }
      if home != nil || token == nil { state.home = home?.parsed.map(\.origin) }
      if home != nil { state.isHomeGuessed = false }
      isSet.store(token != nil, ordering: .releasing)
    }
  }

  var isPresent: Bool { isSet.load(ordering: .acquiring) }

  /// The header that a request to `origin` would get.
  func peek(for origin: Origin) -> String? {
    state.withLock { state in state.home == nil || (try? state.home?.get()) == origin ? state.header : nil }
  }

  /// Replaces the token that `attach` gave the request, if it did, with the current one.
  func renew(in request: inout TransportRequest, log: LogRoute) {
    if request.context.hasControllersToken { request.headers["Authorization"] = nil }
    attach(to: &request, log: log)
  }

  func attach(to request: inout TransportRequest, log: LogRoute) {
    guard isSet.load(ordering: .acquiring), request.headers["Authorization"] == nil,
      request.url.userInfo == nil
    else { return }
    let origin = request.url.origin
    let (header, guessedHome) = state.withLock { state -> (String?, Origin?) in
      if state.home == nil && state.header != nil {
        (state.home, state.isHomeGuessed) = (.success(origin), true)
      }
      let home = try? state.home?.get()
      guard home.map(request.isMeant) != true else { return (state.header, nil) }
      defer { state.isHomeGuessed = false }
      return (nil, state.isHomeGuessed ? home : nil)
    }
    if let header {
      request.headers.add("Authorization", header)
      request.context.hasControllersToken = true
    }
    guard let guessedHome else { return }
    log.warn(
      "the bearer token was first sent to \(guessedHome), so \(origin) does not get it. Name its home with addAuthBearer(authToken:origin:)."
    )
  }
}
