/// Where a `MetricsRecorder` puts its figures.
package protocol MetricsSink: Sendable {
  typealias Labels = [(String, String)]

  func time(_ name: String, _ labels: Labels, nanoseconds: Int64)
  func record(_ name: String, _ labels: Labels, value: Int64)
  func count(_ name: String, _ labels: Labels)
  func set(_ name: String, _ labels: Labels, to value: Int)
}

/// Turns steps into figures whose labels are bounded in number, however many hosts and routes a daemon meets.
///
/// Each figure always has the same label names, as Prometheus demands.
package final class MetricsRecorder: LoadObserver {
  package struct Target: Hashable, Sendable {
    let address: String
    let port: String
    var route: String

    var labels: MetricsSink.Labels { [("server.address", address), ("server.port", port)] }
  }

  private static let other: String = "_OTHER"
  private static let maxOrigins: Int = 100
  private static let maxRoutes: Int = 500
  private let sink: any MetricsSink
  private let seen: Locked<(origins: Set<Origin>, routes: Set<Target>)> = Locked(([], []))
  private let activeCounts: Locked<[Target: Int]> = Locked([:])

  package init(sink: any MetricsSink) { self.sink = sink }

  package func willStart(_ step: inout LoadStep) -> Target {
    let target = target(of: step)
    if step.kind == .attempt && step.attempt > 1 { sink.count("http.client.retries", target.labels) }
    if step.kind == .hop { moveActiveCount(of: target, by: 1) }
    return target
  }

  package func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state target: Target) {
    guard step.kind != .attempt else { return }
    let status = outcome.statusCode.map { $0 < 600 ? String($0) : Self.other } ?? ""
    // A load may accept a status such as 404, or refuse it with an error of its front's.
    let isStatusAtFault = outcome.statusCode ?? 0 >= 400 && (step.kind == .hop || outcome.error != nil)
    let error = isStatusAtFault ? status : outcome.error == nil ? "" : outcome.errorType ?? ""
    let request =
      target.labels + [
        ("http.request.method", step.knownMethod ?? Self.other), ("url.template", target.route),
      ]
    let labels = request + [("http.response.status_code", status), ("error.type", error)]
    guard step.kind == .hop else {
      return sink.time("http.client.load.duration", labels, nanoseconds: outcome.nanoseconds)
    }
    moveActiveCount(of: target, by: -1)
    // The figures below are about the server.
    guard outcome.metrics?.isFromCacheAlone != true else { return }
    sink.time("http.client.request.duration", labels, nanoseconds: outcome.nanoseconds)
    guard let metrics = outcome.metrics else { return }
    sink.time("http.client.queue.duration", target.labels, nanoseconds: metrics.spans.queue)
    guard outcome.statusCode != nil else { return }
    sink.record("http.client.request.body.size", request, value: metrics.bytesSent)
    sink.record("http.client.response.body.size", request, value: metrics.bytesReceived)
    sink.count(
      "http.client.connection.uses", target.labels + [("reused", String(metrics.isConnectionReused))])
    guard !metrics.isConnectionReused else { return }
    let opening = metrics.spans.resolve + metrics.spans.connect + metrics.spans.tlsHandshake
    sink.time("http.client.connect.duration", target.labels, nanoseconds: opening)
  }

  /// swift-metrics keeps a meter's value in its instance, unless the backend has meters of its own. So the count is ours.
  private func moveActiveCount(of target: Target, by change: Int) {
    let origin = Target(address: target.address, port: target.port, route: "")
    // Under the lock, so that the last value set is the latest.
    activeCounts.withLock { counts in
      let count = counts[origin, default: 0] + change
      counts[origin] = count
      sink.set("http.client.active_requests", origin.labels, to: count)
    }
  }

  /// The first origins and routes keep their labels for good, as a metrics system never forgets a series.
  private func target(of step: LoadStep) -> Target {
    var target = Target(address: step.origin.host, port: String(step.origin.port), route: step.route ?? "")
    return seen.withLock { seen in
      if seen.origins.count < Self.maxOrigins { seen.origins.insert(step.origin) }
      if !seen.origins.contains(step.origin) {
        target = Target(address: Self.other, port: "", route: target.route)
      }
      if seen.routes.count < Self.maxRoutes { seen.routes.insert(target) }
      if !target.route.isEmpty && !seen.routes.contains(target) { target.route = Self.other }
      return target
    }
  }
}
