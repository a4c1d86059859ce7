import Foundation

/// Holds one token, and runs at most one fetch at a time for all who need it.
final class RenewedValue: Sendable {
  /// A token, and which fetch it came from.
  struct Ticket: Sendable {
    let value: String
    let fetch: Int
  }

  private struct Held {
    let ticket: Ticket
    var renewal: Nanoseconds
    let expiry: Nanoseconds
  }

  private struct State {
    var held: Held?
    /// How many fetches have ended, and how the last one failed, if it did.
    var fetchCount: Int = 0
    var failure: (any Error)?
    var isFetching: Bool = false
    var waiters: [ObjectIdentifier: Promise<Ticket>] = [:]
  }

  /// The caches whose source the current task is running. Their requests must not wait for themselves.
  @TaskLocal private static var fetching: [ObjectIdentifier] = []

  private let state: Locked<State> = Locked(State())
  private let source: @Sendable () async throws -> AccessToken
  private let timeout: Duration
  private let context: TransportContext

  init(
    timeout: Duration, context: TransportContext, source: @escaping @Sendable () async throws -> AccessToken
  ) {
    self.timeout = timeout
    self.context = context
    self.source = source
  }

  var isCalledFromSource: Bool { Self.fetching.contains(ObjectIdentifier(self)) }

  /// A valid token. After a 401, pass the ticket that was refused.
  func ticket(replacing refused: Ticket? = nil, deadline: ContinuousClock.Instant?) async throws -> Ticket {
    let now = context.time.now()
    let promise = Promise<Ticket>()
    let (answer, stillValid, starts) = state.withLock {
      state -> (Result<Ticket, any Error>?, Ticket?, Bool) in
      if let refused {
        if state.held?.ticket.value == refused.value && state.held?.ticket.fetch == refused.fetch {
          state.held = nil
        }
        // A late 401 shares the fate of the refresh that the early ones set off.
        if state.held == nil, state.fetchCount > refused.fetch, let failure = state.failure {
          return (.failure(failure), nil, false)
        }
      }
      let valid = state.held.flatMap { now < $0.expiry ? $0 : nil }
      if let valid, now < valid.renewal { return (.success(valid.ticket), nil, false) }
      state.waiters[ObjectIdentifier(promise)] = promise
      defer { state.isFetching = true }
      return (nil, valid?.ticket, !state.isFetching)
    }
    if let answer { return try answer.get() }
    if starts { startFetch() }
    return try await wait(for: promise, fallback: stillValid, deadline: deadline)
  }

  private func wait(for promise: Promise<Ticket>, fallback: Ticket?, deadline: ContinuousClock.Instant?)
    async throws -> Ticket
  {
    // A slow renewal does not hold up requests while the old token is good.
    let fallbackAlarm = fallback.map { ticket in
      Alarm(after: .milliseconds(500)) { promise.settle(.success(ticket)) }
    }
    let limit = deadline.map { deadline in
      Alarm(after: deadline - .now) {
        let error = TransportError(
          kind: .notResponding, message: "the total time ran out while waiting for a token", timeout: .total)
        promise.settle(.failure(error))
      }
    }
    defer {
      _ = (fallbackAlarm?.cancel(), limit?.cancel())
      state.withLock { $0.waiters[ObjectIdentifier(promise)] = nil }
    }
    return try await context.untilShutdown { try await promise.value }
  }

  /// The fetch belongs to no waiter, so that one waiter's cancellation spares the others.
  private func startFetch() {
    let result = Promise<AccessToken>()
    let started = context.time.now()
    let task = Self.$fetching.withValue(Self.fetching + [ObjectIdentifier(self)]) {
      Task(executorPreference: WorkerExecutor.background) { [source] in
        do { result.settle(.success(try await source())) } catch { result.settle(.failure(error)) }
      }
    }
    Task(executorPreference: WorkerExecutor.background) { [self] in
      let late = TransportError(
        kind: .notResponding, message: "the token source gave nothing within \(timeout.readableText)")
      do {
        finishFetch(.success(try await result.value(within: timeout, or: .failure(late))), started: started)
      } catch {
        finishFetch(.failure(error), started: started)
      }
      task.cancel()
    }
  }

  private func finishFetch(_ result: Result<AccessToken, any Error>, started: Nanoseconds) {
    let now = context.time.now()
    let (answer, waiters) = state.withLock { state in
      state.fetchCount += 1
      state.isFetching = false
      var answer: Result<Ticket, any Error>
      do {
        let held = try Self.hold(try result.get(), from: started, fetch: state.fetchCount)
        (state.held, state.failure, answer) = (held, nil, .success(held.ticket))
      } catch {
        (state.failure, answer) = (error, .failure(error))
        // The old token serves until it expires. Renewal is tried again in a second.
        if let old = state.held, now < old.expiry {
          let ticket = Ticket(value: old.ticket.value, fetch: state.fetchCount)
          (state.held, answer) = (
            Held(ticket: ticket, renewal: now + .second, expiry: old.expiry), .success(ticket)
          )
        }
      }
      defer { state.waiters = [:] }
      return (answer, state.waiters.values)
    }
    for waiter in waiters { waiter.settle(answer) }
  }

  /// A token is renewed when a fifth of its life is left, or a minute if that is less.
  private static func hold(_ token: AccessToken, from time: Nanoseconds, fetch: Int) throws(TransportError)
    -> Held
  {
    let value = token.value.bareToken
    guard !value.isEmpty, !value.utf8.contains(where: \.isControl) else {
      throw .invalidRequest("the token source gave a token that is empty or holds a control character")
    }
    let life = Nanoseconds(clamping: token.expiresIn ?? Timeouts.never)
    let renewal = token.renewAfter.map { Nanoseconds(clamping: $0) } ?? life - min(life / 5, 60 * .second)
    return Held(
      ticket: Ticket(value: value, fetch: fetch), renewal: time.advanced(saturating: renewal),
      expiry: time.advanced(saturating: life))
  }
}
