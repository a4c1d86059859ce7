/// Hears each load, attempt and hop start and end. Tracing and metrics are built on it.
///
/// A load is one call, with its retries and, for a stream, its whole body. It makes attempts, and each attempt makes a
/// hop for each redirect. Every step that starts ends exactly once.
///
/// The methods are called directly in the load's task, so they see its task-local values, and must not block. A
/// stream's steps end in the task that reads or drops it.
///
/// ```swift
/// struct SlowLoads: LoadObserver {
///   func willStart(_ step: inout LoadStep) {
///     if step.kind == .hop { step.setHeader("X-Request-ID", to: "\(step.loadID)") }
///   }
///
///   func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: Void) {
///     if step.kind == .load && outcome.duration > .seconds(1) { print("slow:", step.route ?? step.url) }
///   }
/// }
///
/// let transport = CurlTransport().observed(by: SlowLoads()).retrying()
/// ```
public protocol LoadObserver: Sendable {
  /// What the observer keeps from a step's start to its end, such as a span.
  associatedtype State: Sendable = Void

  /// A step is about to start. If it is a hop, its headers may still be set.
  func willStart(_ step: inout LoadStep) -> State

  /// A step has ended. `state` is what ``willStart(_:)`` returned for it.
  func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: State)
}

/// An observer without its type. Its identity tells whether a load already has it.
final class AnyObserver: Sendable {
  typealias Ending = @Sendable (LoadStep, LoadStep.Outcome) -> Void

  let start: @Sendable (inout LoadStep) -> Ending

  init(_ observer: some LoadObserver) {
    start = { step in
      let state = observer.willStart(&step)
      return { observer.didEnd($0, with: $1, state: state) }
    }
  }
}
