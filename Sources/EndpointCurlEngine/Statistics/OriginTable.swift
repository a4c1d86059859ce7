import EndpointCore

/// The figures of the origins that were used most recently.
final class OriginTable {
  final class Row {
    @exclusivity(unchecked) var figures: TransportStatistics.OriginFigures =
      TransportStatistics.OriginFigures()
    @exclusivity(unchecked) fileprivate var lastUse: Nanoseconds = 0

    func noteEnd(
      status: Int, failure: TransportError.Kind?, metrics: TransferMetrics, after span: Nanoseconds
    ) {
      figures.inFlight -= 1
      figures.requests += 1
      if (400..<500).contains(status) { figures.clientErrors += 1 }
      if (500..<600).contains(status) { figures.serverErrors += 1 }
      if let failure { figures.failures[failure, default: 0] += 1 }
      figures.bytesSent &+= metrics.bytesSent
      figures.bytesReceived &+= metrics.bytesReceived
      figures.nanoseconds = figures.nanoseconds.advanced(saturating: span)
    }
  }

  private static let capacity: Int = 256
  private var rows: [Origin: Row] = [:]
  @exclusivity(unchecked) private var last: (origin: Origin, row: Row)?

  /// Nil if the table is full of busy origins, and the request goes uncounted.
  func noteStart(to origin: Origin, at now: Nanoseconds) -> Row? {
    if last?.origin != origin { last = (rows[origin] ?? makeRow(for: origin)).map { (origin, $0) } }
    last?.row.lastUse = now
    last?.row.figures.inFlight += 1
    return last?.row
  }

  func snapshot(queued: [Origin: Int]) -> [Origin: TransportStatistics.OriginFigures] {
    var snapshot = rows.mapValues(\.figures)
    for (origin, count) in queued {
      guard var figures = snapshot[origin] else { continue }
      figures.queued = min(count, figures.inFlight)
      figures.inFlight -= figures.queued
      snapshot[origin] = figures
    }
    return snapshot
  }

  private func makeRow(for origin: Origin) -> Row? {
    if rows.count >= Self.capacity {
      guard
        let oldest = rows.lazy.filter({ $0.value.figures.inFlight == 0 }).min(by: {
          $0.value.lastUse < $1.value.lastUse
        })
      else { return nil }
      rows[oldest.key] = nil
    }
    let row = Row()
    rows[origin] = row
    return row
  }
}
