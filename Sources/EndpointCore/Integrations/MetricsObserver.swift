#if Metrics
  public import CoreMetrics

  /// Sends durations, sizes, requests in flight, connections and retries to swift-metrics.
  ///
  /// The first 100 origins and 500 routes get labels of their own, and any others share `_OTHER`. Make one and keep it.
  public struct MetricsObserver: LoadObserver {
    /// What is kept from a step's start to its end.
    public struct State: Sendable {
      fileprivate let target: MetricsRecorder.Target
      /// A stream may end in a task that has another factory.
      fileprivate let factory: any MetricsFactory
    }

    private struct Sink: MetricsSink {
      let chosen: (any MetricsFactory)?
      var factory: any MetricsFactory { chosen ?? MetricsSystem.factory }

      func time(_ name: String, _ labels: Labels, nanoseconds: Int64) {
        CoreMetrics.Timer(label: name, dimensions: labels, preferredDisplayUnit: .seconds, factory: factory)
          .recordNanoseconds(nanoseconds)
      }

      func record(_ name: String, _ labels: Labels, value: Int64) {
        Recorder(label: name, dimensions: labels, factory: factory).record(value)
      }

      func count(_ name: String, _ labels: Labels) {
        Counter(label: name, dimensions: labels, factory: factory).increment()
      }

      func set(_ name: String, _ labels: Labels, to value: Int) {
        Meter(label: name, dimensions: labels, factory: factory).set(value)
      }
    }

    private let recorder: MetricsRecorder

    /// Makes the observer. By default it uses the factory of the task that starts a load, or else the bootstrapped one.
    public init(factory: (any MetricsFactory)? = nil) {
      recorder = MetricsRecorder(sink: Sink(chosen: factory))
    }

    /// Counts a step that starts.
    public func willStart(_ step: inout LoadStep) -> State {
      State(target: recorder.willStart(&step), factory: MetricsSystem.factory)
    }

    /// Records a step that has ended.
    public func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: State) {
      withMetricsFactory(state.factory) { recorder.didEnd(step, with: outcome, state: state.target) }
    }
  }
#endif
