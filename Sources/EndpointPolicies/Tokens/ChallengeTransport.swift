import EndpointCore
import Foundation

extension HTTPTransport {
  /// This transport, answering the `WWW-Authenticate` challenges of one origin.
  ///
  /// The hook is asked once for all who wait. Its answer is kept for that challenge, renewed before it expires, and
  /// sent unasked from then on. A request with an `Authorization` of its own is left alone, and so is one that the hook makes.
  ///
  /// An answer follows the rules of a token. Up to 256 are kept, and a request carries the one that its folder last
  /// wanted. Schemes that need a new value for each request, such as Digest, are not served.
  ///
  /// If a refusal no longer offers the answer's scheme, as with Harbor, the request goes once more without it, to learn
  /// the real challenge.
  ///
  /// ```swift
  /// let transport = CurlTransport().answeringChallenges(origin: URL(string: "https://files.internal")!) { challenge in
  ///   challenge.scheme == "basic" ? .basic(username: "mirror", password: "…") : nil
  /// }
  /// ```
  ///
  /// - Parameters:
  ///   - origin: A URL whose scheme, host and port get the answers. Its path is ignored.
  ///   - timeout: How long the hook may take before all who wait for it fail.
  ///   - clock: The clock that answers age on, for a test.
  ///   - answer: Gets each challenge of a 401, or of a 403 for `insufficient_scope`, until it returns an answer. With
  ///     none, that refusal is the response.
  /// - Returns: The decorated transport.
  public func answeringChallenges(
    origin: URL, timeout: Duration = .seconds(30), clock: (any Clock<Duration>)? = nil,
    _ answer: @escaping @Sendable (AuthenticationChallenge) async throws -> AuthenticationChallenge.Answer?
  ) -> some HTTPTransport {
    ChallengeTransport(
      next: NextTransport(self), origin: Origin.parse(origin),
      memory: ChallengeMemory(context: transportContext.using(clock), timeout: timeout, hook: answer))
  }
}

private struct ChallengeTransport: BuiltInDecorator {
  private typealias Sent = (credential: ChallengeMemory.Credential, ticket: ChallengeMemory.Credential.Ticket)

  let next: NextTransport
  let origin: Result<Origin, TransportError>
  let memory: ChallengeMemory

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard try request.takesCredentials(for: origin.get()), !RunningSources.include(memory),
      !request.needsNoCredentials(in: memory.context)
    else {
      return try await next.send(request)
    }
    // The request may not need the credential at all, so only a challenge makes its failure count.
    var sent = try? await take(memory.credential(expectedBy: request), for: request)
    var response = try await send(request, with: &sent)
    var refused = sent
    if let refused, hidesChallenge(response, to: request, refusing: refused) {
      if request.body?.canBeSent == false, memory.wasWanted(refused.credential, by: request) {
        // This body is spent, but the next upload then has a new answer.
        _ = try await take(refused.credential, for: request, replacing: refused.ticket)
        return response
      }
      memory.forget(refused.credential, for: request)
      guard request.body?.canBeSent != false else { return response }
      request.countAnotherAttempt()
      response = try await next.send(request)
    }
    var challenges = request.challenges(in: response)
    // An answer that was kept may have been revoked since, so only a new one is final.
    for _ in 1...2 {
      guard !challenges.isEmpty else { return response }
      let credential = memory.credential(answering: challenges, of: request)
      let kept = credential.last
      await memory.context.announce("answering the server's challenge", about: request, level: .debug)
      sent = try await take(
        credential, for: request, replacing: refused?.credential === credential ? refused?.ticket : nil)
      guard sent != nil, request.body?.canBeSent != false else { return response }
      request.countAnotherAttempt()
      response = try await send(request, with: &sent)
      if sent?.ticket.fetch != kept?.fetch { break }
      refused = sent
      if !hidesChallenge(response, to: request, refusing: sent) {
        challenges = request.challenges(in: response)
      }
    }
    if response.statusCode == 401 {
      response.attemptsNote = "A new answer to the server's challenge was refused too."
    }
    return response
  }

  /// Whether the refusal no longer offers the scheme that was sent.
  ///
  /// Harbor answers any `Authorization` that it refuses with a Basic challenge. It names its token server and the scope
  /// only to a request that has none.
  private func hidesChallenge(
    _ response: TransportResponse, to request: TransportRequest, refusing sent: Sent?
  ) -> Bool {
    guard let sent, request.isChallenged(by: response) else { return false }
    let scheme = sent.ticket.value.prefix { $0 != " " }.lowercased()
    return !request.challenges(in: response).contains { $0.scheme == scheme }
  }

  private func take(
    _ credential: ChallengeMemory.Credential?, for request: TransportRequest,
    replacing refused: ChallengeMemory.Credential.Ticket? = nil
  ) async throws -> Sent? {
    guard let credential else { return nil }
    do {
      return (credential, try await credential.ticket(for: request, replacing: refused))
    } catch is ChallengeMemory.Declined {
      return nil
    }
  }

  private func send(_ request: TransportRequest, with sent: inout Sent?) async throws -> TransportResponse {
    guard let credential = sent?.credential, var ticket = sent?.ticket else {
      return try await next.send(request)
    }
    defer { sent = (credential, ticket) }
    do {
      return try await credential.send(request, authorizedBy: &ticket, through: next)
    } catch is ChallengeMemory.Declined {
      return try await next.send(request)
    }
  }
}

extension TransportRequest {
  /// None unless the request may be sent again with an answer.
  fileprivate func challenges(in response: TransportResponse) -> [AuthenticationChallenge] {
    guard response.statusCode == 401 || response.statusCode == 403, mayGoAgain(after: response) else {
      return []
    }
    // A token for another scope gets a 403 (RFC 6750 §3.1), as from IBM's registry. Other 403s are final.
    return AuthenticationChallenge.list(in: response.headers).filter {
      response.statusCode == 401 || $0["error"]?.lowercased() == "insufficient_scope"
    }
  }
}
