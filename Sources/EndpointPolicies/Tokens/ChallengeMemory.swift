import EndpointCore

/// The answers to one origin's challenges, and which of them each folder of it last wanted.
final class ChallengeMemory: Sendable {
  typealias Credential = RenewedValue<String>

  /// The hook has answered none of the challenges.
  struct Declined: Error {}

  private struct State {
    var credentials: RecentValues<[AuthenticationChallenge], Credential> = RecentValues(capacity: 256)
    var byPlace: RecentValues<String, Credential> = RecentValues(capacity: 1024)
    var latest: Credential?
  }

  /// More than this would only be a way to make the hook work.
  private static let maxChallenges: Int = 16

  let context: TransportContext
  private let timeout: Duration
  private let hook: @Sendable (AuthenticationChallenge) async throws -> AuthenticationChallenge.Answer?
  private let state: Locked<State> = Locked(State())

  init(
    context: TransportContext, timeout: Duration,
    hook: @escaping @Sendable (AuthenticationChallenge) async throws -> AuthenticationChallenge.Answer?
  ) {
    self.context = context
    self.timeout = timeout
    self.hook = hook
  }

  /// What to send unasked: what the request's folder wanted, or else a guess that is at hand.
  func credential(expectedBy request: TransportRequest) -> Credential? {
    state.withLock { state in
      state.byPlace[Self.place(of: request)].flatMap { $0.last == nil ? nil : $0 }
        ?? state.latest.flatMap { $0.fresh != nil ? $0 : nil }
    }
  }

  func credential(answering challenges: [AuthenticationChallenge], of request: TransportRequest) -> Credential
  {
    let offered = Array(challenges.prefix(Self.maxChallenges))
    let key = offered.map(\.lastingPart)
    return state.withLock { state in
      let credential = state.credentials[key] ?? makeCredential(for: offered)
      state.credentials[key] = credential
      state.byPlace[Self.place(of: request)] = credential
      state.latest = credential
      return credential
    }
  }

  /// Whether the request's folder has asked for it. Otherwise it was a guess.
  func wasWanted(_ credential: Credential, by request: TransportRequest) -> Bool {
    state.withLock { $0.byPlace[Self.place(of: request)] === credential }
  }

  /// Stops sending it unasked. A challenge may still call for it.
  func forget(_ credential: Credential, for request: TransportRequest) {
    state.withLock { state in
      let place = Self.place(of: request)
      if state.byPlace[place] === credential { state.byPlace[place] = nil }
      if state.latest === credential { state.latest = nil }
    }
  }

  private func makeCredential(for challenges: [AuthenticationChallenge]) -> Credential {
    Credential("credential", timeout: timeout, context: context, owner: self) { [hook] in
      for challenge in challenges {
        if let answer = try await hook(challenge) { return try answer.makeHeader() }
      }
      throw Declined()
    }
  }

  /// A registry wants one scope to read a repository, and another to write it.
  private static func place(of request: TransportRequest) -> String {
    let path = request.url.path
    let isReading = request.method == .get || request.method == .head
    return (isReading ? "r" : "w") + path[..<(path.lastIndex(of: "/") ?? path.endIndex)]
  }
}
