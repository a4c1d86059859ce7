import EndpointCore
import Foundation
import Synchronization

// This file uses only the public API, which scripts/check-package proves.

extension HTTPTransport {
  /// This transport, sending a request once more if it has no answer after `delay`.
  ///
  /// The first good answer wins, and the other request is cancelled. That is a status below 400, or a 404 or 410 to a
  /// GET or HEAD. After any other outcome the other request is waited for, if it has left. Of two failures you get a
  /// response rather than an error, and then the first request's.
  ///
  /// Only a request that is safe to repeat is hedged, and only with no body or one in memory. Downloads, upgrades
  /// and a token source's requests are not. A stream's answer is its head. The delay counts from when the request has its connection slot and its
  /// turn, and the second request waits for both like any other. It has the tag `hedge`.
  ///
  /// Each origin gets ten extra requests at the start, and one more for every ten that could be hedged. It saves up
  /// no more than ten.
  ///
  /// Put it outside `balancing`, so that the second request goes to another replica, and inside `retrying`.
  ///
  /// ```swift
  /// let api = try EndpointClient(baseURL: "https://search.internal", transport: CurlTransport().hedging(after: .milliseconds(30)))
  /// ```
  ///
  /// - Parameters:
  ///   - delay: A little above the time that most answers take.
  ///   - clock: The clock for the delay, for a test.
  /// - Returns: The decorated transport.
  public func hedging(after delay: Duration, clock: (any Clock<Duration>)? = nil) -> some HTTPTransport {
    // A clock may trap on an instant that is too far away.
    HedgingTransport(
      base: self, delay: min(max(delay, .zero), .seconds(86_400 * 365)), clock: clock ?? ContinuousClock())
  }
}

private final class HedgingTransport: TransportDecorator {
  private struct Outcome {
    let isFirst: Bool
    let result: Result<TransportResponse, any Error>

    var rank: Int { ((try? result.get()) == nil ? 0 : 2) + (isFirst ? 1 : 0) }
  }

  let base: any HTTPTransport
  private let delay: Duration
  private let clock: any Clock<Duration>
  private let budget: HedgeBudget = HedgeBudget()
  /// A transport of the user's own may ask no hooks. Its requests count as leaving at once.
  private let asksHooks: Flag = Flag()

  init(base: any HTTPTransport, delay: Duration, clock: any Clock<Duration>) {
    self.base = base
    self.delay = delay
    self.clock = clock
  }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard mayHedge(request) else { return try await base.send(request) }
    budget.noteRequest(to: request.url.origin)
    let (first, second) = (
      Departure(of: request, setting: asksHooks), Departure(of: request, setting: asksHooks)
    )
    let outcome = await withTaskGroup(of: Outcome?.self) { group in
      defer { group.cancelAll() }
      group.addTask { await self.send(request, isFirst: true, noting: first) }
      group.addTask { await self.hedge(request, behind: first, noting: second) }
      var failure: Outcome?
      for await case let outcome? in group {
        if Self.isGood(outcome, for: request.method) { return outcome as Outcome? }
        if outcome.rank > failure?.rank ?? -1 { failure = outcome }
        if outcome.isFirst && !second.hasLeft { break }
      }
      return failure
    }
    guard let outcome else { throw CancellationError() }
    return try outcome.result.get()
  }

  private func mayHedge(_ request: TransportRequest) -> Bool {
    request.destination != .file && (request.body == nil || request.body?.data != nil)
      && request.headers["Upgrade"] == nil && request.tags["fetchesCredential"] == nil
      && request.isSafeToRepeat(in: transportContext)
  }

  /// Nil if no second request is sent.
  private func hedge(_ request: TransportRequest, behind first: Departure, noting second: Departure) async
    -> Outcome?
  {
    repeat {
      if asksHooks.isSet { await first.wait() }
      guard !Task.isCancelled, (try? await clock.sleep(for: delay)) != nil else { return nil }
    } while !first.hasLeft && asksHooks.isSet
    guard !Task.isCancelled, budget.spend(on: request.url.origin) else { return nil }
    var copy = request
    copy.tags["hedge"] = "true"
    return await send(copy, isFirst: false, noting: second)
  }

  private func send(_ request: TransportRequest, isFirst: Bool, noting departure: Departure) async -> Outcome
  {
    var request = request
    request.addHook(departure)
    if !isFirst && !asksHooks.isSet { departure.note() }
    do {
      return Outcome(isFirst: isFirst, result: .success(try await base.send(request)))
    } catch {
      return Outcome(isFirst: isFirst, result: .failure(error))
    }
  }

  /// A write's 404, 409 or 412 may only mean that its twin came first.
  private static func isGood(_ outcome: Outcome, for method: RequestMethod) -> Bool {
    guard let status = try? outcome.result.get().statusCode else { return false }
    return status < 400 || ((status == 404 || status == 410) && (method == .get || method == .head))
  }
}

/// Tells when a request stops waiting on our side. Only a pacer hears that, so it is one that lets all go.
private final class Departure: HopPacer {
  private let method: RequestMethod
  private let wasAsked: Flag
  private let left: Flag = Flag()
  private let signal: (stream: AsyncStream<Never>, continuation: AsyncStream<Never>.Continuation) =
    AsyncStream.makeStream()

  init(of request: TransportRequest, setting wasAsked: Flag) {
    method = request.method
    self.wasAsked = wasAsked
  }

  var hasLeft: Bool { left.isSet }

  /// Returns on cancellation too.
  func wait() async { for await _ in signal.stream {} }

  func note() {
    left.set()
    signal.continuation.finish()
  }

  func waitForTurn(_ hop: TransportRequest) { wasAsked.set() }

  func takeTurn(_ hop: TransportRequest) -> Bool {
    // The POST for a token that the request waits for has its pacers too.
    if hop.method == method { note() }
    return true
  }
}

private final class Flag: Sendable {
  private let value: Atomic<Bool> = Atomic(false)

  var isSet: Bool { value.load(ordering: .acquiring) }

  func set() { value.store(true, ordering: .releasing) }
}

/// Counts in tenths of a request.
///
/// Unchecked because `lock` guards `debts`. The thread sanitizer cannot see a `Mutex`, and would report a race.
private final class HedgeBudget: @unchecked Sendable {
  private static let cost: Int = 10
  private static let maxDebt: Int = 10 * cost
  private static let maxOrigins: Int = 4096

  private let lock: NSLock = NSLock()
  /// An origin with no debt has no entry.
  private var debts: [Origin: Int] = [:]

  func noteRequest(to origin: Origin) {
    lock.withLock {
      if let debt = debts[origin] { debts[origin] = debt > 1 ? debt - 1 : nil }
    }
  }

  func spend(on origin: Origin) -> Bool {
    lock.withLock {
      let debt = debts[origin, default: 0] + Self.cost
      guard debt <= Self.maxDebt else { return false }
      if debts.count >= Self.maxOrigins, debts[origin] == nil { _ = debts.popFirst() }
      debts[origin] = debt
      return true
    }
  }
}
