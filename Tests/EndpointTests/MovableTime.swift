import Endpoint
import TestSupport

@testable import EndpointCurlEngine
@testable import EndpointTransport

/// The real time, plus what a test has skipped. Tokens and TLS files age by it.
struct MovableTime {
  private let skipped = Shared<Nanoseconds>(0)

  func skip(_ seconds: Double) { skipped.update { $0 += Nanoseconds(seconds * 1e9) } }

  func transport(
    _ options: TransferOptions = TransferOptions(), log: LogEntryHandler? = nil, cache: ResponseCache? = nil
  ) -> CurlTransport {
    CurlTransport(
      options: options, limits: ConnectionLimits(perHost: 128, total: nil, queued: 1000), log: log,
      time: TimeSource { [skipped] in .now + skipped.value }, cache: cache)
  }
}
