import Synchronization

/// Who is listening to one load. A load that nobody listens to has none.
package final class LoadObservation: Sendable {
  private static let lastID: Atomic<UInt64> = Atomic(0)
  let id: UInt64
  let observers: [AnyObserver]
  package let trace: LoadTrace?
  private let hopCount: Atomic<Int> = Atomic(0)

  fileprivate init(observers: [AnyObserver], of request: TransportRequest, in transport: TransportContext) {
    let earlier = request.load.observation
    let id = earlier?.id ?? Self.lastID.wrappingAdd(1, ordering: .relaxed).newValue
    self.id = id
    self.observers = earlier.map { $0.observers + observers } ?? observers
    trace =
      earlier?.trace
      ?? LoadTrace.options(for: request, in: transport).map {
        LoadTrace($0, loadID: id, of: request, in: transport)
      }
  }

  func start(_ kind: LoadStep.Kind, of request: inout TransportRequest) -> RunningStep {
    let earlierHops = kind == .hop ? hopCount.wrappingAdd(1, ordering: .relaxed).oldValue : 0
    var step = LoadStep(kind: kind, loadID: id, earlierHopCount: earlierHops, request: request)
    defer { if kind == .hop { request = step.request } }
    guard kind == .hop, let trace else { return RunningStep(&step, telling: observers) }
    trace.note(request.description + (request.attempt > 1 ? " (attempt \(request.attempt))" : ""))
    return RunningStep(&step, telling: observers, trace: trace)
  }
}

/// A step whose start the observers have heard. It must be ended once.
package final class RunningStep: Sendable {
  private let step: LoadStep
  /// Most loads have one observer. Without an array, the benchmark counts three allocations fewer for those.
  private let firstEnding: AnyObserver.Ending?
  private let laterEndings: [AnyObserver.Ending]
  private let trace: LoadTrace?
  private let startTime: Nanoseconds = .now

  fileprivate init(_ step: inout LoadStep, telling observers: [AnyObserver], trace: LoadTrace? = nil) {
    self.trace = trace
    firstEnding = observers.first?.start(&step)
    laterEndings = observers.count > 1 ? observers.dropFirst().map { $0.start(&step) } : []
    self.step = step
  }

  /// If the body is still arriving, the step ends with it.
  @inline(never) package func end(with response: TransportResponse) {
    guard response.attachment != nil, let reader = response.stream?.unreadReader else {
      return end(status: response.statusCode, error: nil, metrics: response.metrics)
    }
    reader.observeEnd { [self, status = response.statusCode, metrics = response.metrics] ending in
      switch ending {
      case .success(let whole): end(status: status, error: nil, metrics: whole ?? metrics)
      case .failure(let error):
        end(status: status, error: error.located(at: step.request), metrics: error.metrics ?? metrics)
      }
      if trace != nil { await TraceWriter.flush() }
    }
  }

  /// `response` is the one that led to the error, if any did.
  @inline(never) package func end(with error: any Error, after response: TransportResponse? = nil) {
    let failure = TransportError(matching: error)?.located(at: step.request)
    end(status: response?.statusCode, error: failure ?? error, metrics: failure?.metrics ?? response?.metrics)
  }

  @inline(never) private func end(status: Int?, error: (any Error)?, metrics: TransferMetrics?) {
    let outcome = LoadStep.Outcome(
      statusCode: status, error: error, metrics: metrics, nanoseconds: .now - startTime)
    trace?.noteEnd(of: step, outcome)
    for ending in laterEndings.reversed() { ending(step, outcome) }
    firstEnding?(step, outcome)
  }
}

extension TransportRequest {
  /// Starts a load anew, also for a request that was part of one before. Nil if nobody listens.
  @inline(never) mutating func startObservedLoad(in transport: TransportContext) -> RunningStep? {
    if load.observation != nil { load.observation = nil }
    guard !transport.observers.isEmpty else {
      startTrace(in: transport)
      return nil
    }
    load.observation = LoadObservation(observers: transport.observers, of: self, in: transport)
    return startStep(.load)
  }

  /// Starts a trace that is wanted and has not begun, as for a request that is sent without a controller.
  @inline(never) mutating func startTrace(in transport: TransportContext) {
    guard trace == nil, LoadTrace.options(for: self, in: transport) != nil else { return }
    load.observation = LoadObservation(observers: [], of: self, in: transport)
  }

  package var trace: LoadTrace? { load.observation?.trace }

  /// Adds an observer to a load that may be under way.
  mutating func join(_ observer: AnyObserver, in transport: TransportContext) -> RunningStep {
    let observation = LoadObservation(observers: [observer], of: self, in: transport)
    load.observation = observation
    var step = LoadStep(kind: .load, loadID: observation.id, earlierHopCount: 0, request: self)
    return RunningStep(&step, telling: [observer])
  }

  /// Nil if nobody listens.
  @inline(never) mutating func startStep(_ kind: LoadStep.Kind) -> RunningStep? {
    guard let observation = load.observation else { return nil }
    return observation.start(kind, of: &self)
  }
}
