import Synchronization

/// Who is listening to one load. A load that nobody listens to has none.
package final class LoadObservation: Sendable {
  private static let lastID: Atomic<UInt64> = Atomic(0)
  let id: UInt64
  let observers: [AnyObserver]
  private let hopCount: Atomic<Int> = Atomic(0)

  fileprivate init(observers: [AnyObserver], continuing earlier: LoadObservation? = nil) {
    id = earlier?.id ?? Self.lastID.wrappingAdd(1, ordering: .relaxed).newValue
    self.observers = (earlier?.observers ?? []) + observers
  }

  func start(_ kind: LoadStep.Kind, of request: inout TransportRequest) -> RunningStep {
    let earlierHops = kind == .hop ? hopCount.wrappingAdd(1, ordering: .relaxed).oldValue : 0
    var step = LoadStep(kind: kind, loadID: id, earlierHopCount: earlierHops, request: request)
    defer { request = step.request }
    return RunningStep(&step, telling: observers)
  }
}

/// A step whose start the observers have heard. It must be ended once.
package struct RunningStep: Sendable {
  private let step: LoadStep
  private let endings: [AnyObserver.Ending]
  private let startTime: Nanoseconds = .now

  fileprivate init(_ step: inout LoadStep, telling observers: [AnyObserver]) {
    endings = observers.map { $0.start(&step) }
    self.step = step
  }

  /// If the body is still arriving, the step ends with it.
  package func end(with response: TransportResponse) {
    guard response.attachment != nil, let reader = response.stream?.unreadReader else {
      return end(status: response.statusCode, error: nil, metrics: response.metrics)
    }
    reader.observeEnd { [status = response.statusCode, metrics = response.metrics] ending in
      switch ending {
      case .success(let whole): end(status: status, error: nil, metrics: whole ?? metrics)
      case .failure(let error):
        end(status: status, error: error.located(at: step.request), metrics: error.metrics ?? metrics)
      }
    }
  }

  /// `response` is the one that led to the error, if any did.
  package func end(with error: any Error, after response: TransportResponse? = nil) {
    let failure = TransportError(matching: error)?.located(at: step.request)
    end(status: response?.statusCode, error: failure ?? error, metrics: failure?.metrics ?? response?.metrics)
  }

  private func end(status: Int?, error: (any Error)?, metrics: TransferMetrics?) {
    let outcome = LoadStep.Outcome(
      statusCode: status, error: error, metrics: metrics, nanoseconds: .now - startTime)
    for ending in endings.reversed() { ending(step, outcome) }
  }
}

extension TransportRequest {
  /// Starts a load anew, also for a request that was part of one before. Nil if nobody listens.
  mutating func startObservedLoad(in transport: TransportContext) -> RunningStep? {
    guard !transport.observers.isEmpty else { return nil }
    let observation = LoadObservation(observers: transport.observers)
    context.observation = observation
    return observation.start(.load, of: &self)
  }

  /// Adds an observer to a load that may be under way.
  mutating func join(_ observer: AnyObserver) -> RunningStep {
    let observation = LoadObservation(observers: [observer], continuing: context.observation)
    context.observation = observation
    var step = LoadStep(kind: .load, loadID: observation.id, earlierHopCount: 0, request: self)
    return RunningStep(&step, telling: [observer])
  }

  /// Nil if nobody listens.
  mutating func startStep(_ kind: LoadStep.Kind) -> RunningStep? {
    guard let observation = context.observation else { return nil }
    return observation.start(kind, of: &self)
  }
}
