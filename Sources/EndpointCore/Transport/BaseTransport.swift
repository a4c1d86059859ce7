import Synchronization

/// The transport at the bottom of a stack.
///
/// It only exchanges bytes, into memory or a stream. `attempt` adds what every such transport shares:
/// validation, downloads, and the log entry. Downloads sit here, below the decorators, so that a retry
/// resumes and a signature covers each attempt.
package protocol BaseTransport: HTTPTransport {
  func exchange(_ request: TransportRequest) async throws -> TransportResponse
  func noteFailure(_ kind: TransportError.Kind)
}

extension BaseTransport {
  package func noteFailure(_ kind: TransportError.Kind) {}

  package func attempt(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    request.adopt(transportContext)
    request.startClock(in: transportContext)
    do {
      try request.validate()
      let response =
        if let download = request.download {
          try await download.attempt(request, through: self)
        } else {
          try await exchange(request)
        }
      if response.attachment != nil { request.context.receipt?.issue() }
      await AttemptLog.record(response, to: request, by: self)
      return response
    } catch {
      throw await AttemptLog.record(error, of: request, by: self)
    }
  }
}

/// Proof that a base transport attached a file or a stream to a response.
final class AttachmentReceipt: Sendable {
  private let flag: Atomic<Bool> = Atomic(false)

  var isIssued: Bool { flag.load(ordering: .acquiring) }

  func issue() { flag.store(true, ordering: .releasing) }
}
