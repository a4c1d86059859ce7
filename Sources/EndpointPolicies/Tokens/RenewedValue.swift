import EndpointCore
import Foundation

/// The sources that the current task is running. Their requests must not wait for themselves.
enum RunningSources {
  @TaskLocal fileprivate static var owners: [ObjectIdentifier] = []

  static func include(_ owner: AnyObject) -> Bool { owners.contains(ObjectIdentifier(owner)) }
}

/// Holds a value that expires, such as a token, and runs at most one fetch at a time for all who need it.
///
/// 1. The value is renewed when a fifth of its life is left, or a minute if that is less.
/// 2. While it is valid it serves, if its renewal fails or is slow.
/// 3. A source that keeps failing is left alone for a growing time, or for as long as its server asks. Its last error is thrown meanwhile.
package final class RenewedValue<Value: Sendable>: Sendable {
  package struct Fetched: Sendable {
    let value: Value
    let expiresIn: Duration?
    let renewAfter: Duration?

    package init(_ value: Value, expiresIn: Duration?, renewAfter: Duration? = nil) {
      self.value = value
      self.expiresIn = expiresIn
      self.renewAfter = renewAfter
    }
  }

  /// A value, and which fetch it came from.
  package struct Ticket: Sendable {
    package let value: Value
    var fetch: Int
    let expiry: Nanoseconds
    /// The life as it was stated, and its end if that counts from the answer. `expiry` counts from the question.
    let latest: (life: Nanoseconds, expiry: Nanoseconds)
  }

  private struct State {
    var held: Ticket?
    var renewal: Nanoseconds = 0
    /// How many fetches have ended.
    var fetchCount: Int = 0
    var failure: (error: any Error, countInARow: Int, restEnd: Nanoseconds)?
    /// On the real clock, while a fetch is running.
    var fetchStart: Nanoseconds?
    var waiters: [UInt64: Promise<Ticket>] = [:]
    var lastWaiterID: UInt64 = 0
  }

  private enum Step {
    case answer(Result<Ticket, any Error>)
    case wait(Promise<Ticket>, id: UInt64, fallback: (ticket: Ticket, delay: Nanoseconds)?, starts: Bool)
  }

  private static var longestRenewalWait: Nanoseconds { .second / 2 }

  let context: TransportContext
  /// Such as "token".
  let noun: String
  private let state: Locked<State> = Locked(State())
  private let source: @Sendable () async throws -> Fetched
  private let timeout: Duration
  private let owner: ObjectIdentifier?

  /// Values with one `owner` count as one for `RunningSources`.
  package init(
    _ noun: String, timeout: Duration, context: TransportContext, owner: AnyObject? = nil,
    source: @escaping @Sendable () async throws -> Fetched
  ) {
    self.noun = noun
    self.timeout = timeout
    self.context = context
    self.owner = owner.map(ObjectIdentifier.init)
    self.source = source
  }

  package var isCalledFromSource: Bool { RunningSources.include(self) }

  /// The last value, even if it has expired.
  var last: Ticket? { state.withLock { $0.held } }

  /// The same, or else why there is none. Nil before the first fetch has ended.
  var lastResult: Result<Ticket, any Error>? {
    state.withLock { $0.held.map(Result.success) ?? $0.failure.map { .failure($0.error) } }
  }

  var restLeft: Nanoseconds { max(0, state.withLock { $0.failure?.restEnd ?? 0 } - context.time.now()) }

  /// The value, if it needs no fetch.
  var fresh: Ticket? {
    let now = context.time.now()
    return state.withLock { now < min($0.held?.expiry ?? 0, $0.renewal) ? $0.held : nil }
  }

  /// How a request waits for the value. A source that is too slow counts as a server that is.
  package func wait(by request: TransportRequest) throws(TransportError) -> Wait {
    try Wait(for: "a \(noun)", by: request, in: context, timeoutKind: .notResponding)
  }

  /// Has the value renewed within `delay`.
  func renew(within delay: Nanoseconds) {
    let time = context.time.now() + delay
    state.withLock { $0.renewal = min($0.renewal, time) }
  }

  /// A valid value. After a refusal, pass the ticket that was refused.
  package func ticket(replacing refused: Ticket? = nil, by wait: Wait, pacers: [any HopPacer] = [])
    async throws -> Ticket
  {
    let now = context.time.now()
    switch state.withLock({ Self.nextStep(&$0, replacing: refused, at: now) }) {
    case .answer(let answer): return try answer.get()
    case .wait(let promise, let id, let fallback, let starts):
      if starts { startFetch(pacers: pacers) }
      defer { state.withLock { $0.waiters[id] = nil } }
      guard let fallback else { return try await wait.value(of: promise) }
      return try await wait.value(of: promise, within: fallback.delay) ?? fallback.ticket
    }
  }

  private static func nextStep(_ state: inout State, replacing refused: Ticket?, at now: Nanoseconds) -> Step
  {
    if let refused {
      if state.held?.fetch == refused.fetch { state.held = nil }
      // A 401 that comes after the refresh has failed gets that error, and starts no other.
      if state.held == nil, state.fetchCount > refused.fetch, let failure = state.failure {
        return .answer(.failure(failure.error))
      }
    }
    let valid = state.held.flatMap { now < $0.expiry ? $0 : nil }
    if let valid, now < state.renewal { return .answer(.success(valid)) }
    if valid == nil, let failure = state.failure, now < failure.restEnd {
      return .answer(.failure(failure.error))
    }
    let starts = state.fetchStart == nil
    let patienceLeft = state.fetchStart.map { $0 + longestRenewalWait - .now } ?? longestRenewalWait
    if let valid, patienceLeft <= 0 { return .answer(.success(valid)) }
    let promise = Promise<Ticket>()
    state.lastWaiterID += 1
    state.waiters[state.lastWaiterID] = promise
    if starts { state.fetchStart = .now }
    return .wait(promise, id: state.lastWaiterID, fallback: valid.map { ($0, patienceLeft) }, starts: starts)
  }

  /// The fetch belongs to no waiter, so that one waiter's cancellation spares the others.
  private func startFetch(pacers: [any HopPacer]) {
    let result = Promise<Fetched>()
    let started = context.time.now()
    context.tally?.count(.credentialFetch)
    let task = RunningSources.$owners.withValue(RunningSources.owners + [owner ?? ObjectIdentifier(self)]) {
      LoadScope.$current.withValue(.fetchingCredential(pacers: pacers)) {
        Task(executorPreference: WorkerExecutor.background) { [source] in
          do { result.settle(.success(try await source())) } catch { result.settle(.failure(error)) }
        }
      }
    }
    Task(executorPreference: WorkerExecutor.background) { [self] in
      let late = TransportError(
        kind: .notResponding, message: "the \(noun) source gave nothing within \(timeout.readableText)")
      do {
        finishFetch(
          .success(try await result.value(within: timeout, by: context.limitClock, or: .failure(late))),
          started: started)
      } catch {
        context.tally?.count(.credentialFailure)
        finishFetch(.failure(error), started: started)
      }
      task.cancel()
    }
  }

  private func finishFetch(_ result: Result<Fetched, any Error>, started: Nanoseconds) {
    let now = context.time.now()
    let (answer, waiters) = state.withLock { state in
      state.fetchCount += 1
      state.fetchStart = nil
      let answer =
        switch result {
        case .success(let fetched):
          Result<Ticket, any Error>.success(Self.hold(fetched, from: started, at: now, in: &state))
        case .failure(let error): Self.note(error, at: now, in: &state)
        }
      return (answer, exchange(&state.waiters, with: [:]))
    }
    for (_, waiter) in waiters.sorted(by: { $0.key < $1.key }) { waiter.settle(answer) }
  }

  private static func hold(
    _ fetched: Fetched, from time: Nanoseconds, at now: Nanoseconds, in state: inout State
  ) -> Ticket {
    let life = Nanoseconds(clamping: fetched.expiresIn ?? Timeouts.never)
    let renewal = fetched.renewAfter.map { Nanoseconds(clamping: $0) } ?? life - min(life / 5, 60 * .second)
    let ticket = Ticket(
      value: fetched.value, fetch: state.fetchCount, expiry: time.advanced(saturating: life),
      latest: (life, now.advanced(saturating: life)))
    state.held = ticket
    state.renewal = time.advanced(saturating: renewal)
    state.failure = nil
    return ticket
  }

  /// One failure may be chance. The rests after it are shorter than a retry's default waits, so each retry asks.
  private static func note(_ error: any Error, at now: Nanoseconds, in state: inout State) -> Result<
    Ticket, any Error
  > {
    let earlierCount = state.failure?.countInARow ?? 0
    let backoff = Backoff.delay(
      first: .milliseconds(100), longest: .seconds(10), earlierFailures: earlierCount - 1)
    let asked = (error as? any ResponseFailure)?.asResponse.requestedWait(now: .current)
    let rest = max(
      earlierCount == 0 ? 0 : Nanoseconds(clamping: backoff), HeaderFields.obeyedWait(ofSeconds: asked))
    state.failure = (error, earlierCount + 1, now + rest)
    guard var old = state.held, now < old.expiry else { return .failure(error) }
    old.fetch = state.fetchCount
    state.held = old
    state.renewal = now + max(.second, rest)
    return .success(old)
  }
}
