#if Metrics
  public import CoreMetrics

  /// Sends durations, sizes, requests in flight, connections and retries to swift-metrics.
  ///
  /// The first 100 origins and 500 routes get labels of their own, and any others share `_OTHER`. Make one and keep it.
  public struct MetricsObserver: LoadObserver {
    /// What is kept from a step's start to its end.
    public struct State: Sendable {
      fileprivate let target: MetricsRecorder.Target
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

      func move(_ name: String, _ labels: Labels, by change: Int) {
        let meter = Meter(label: name, dimensions: labels, factory: factory)
        if change < 0 { meter.decrement(by: Double(-change)) } else { meter.increment(by: Double(change)) }
      }
    }

    private let recorder: MetricsRecorder

    /// Makes the observer. By default it uses the factory that is bootstrapped.
    public init(factory: (any MetricsFactory)? = nil) {
      recorder = MetricsRecorder(sink: Sink(chosen: factory))
    }

    /// Counts a step that starts.
    public func willStart(_ step: inout LoadStep) -> State { State(target: recorder.willStart(&step)) }

    /// Records a step that has ended.
    public func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: State) {
      recorder.didEnd(step, with: outcome, state: state.target)
    }
  }
#endif
