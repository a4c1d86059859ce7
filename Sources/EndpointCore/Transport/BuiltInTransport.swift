/// A transport of this package. It keeps a request with its load, and ends it by the load's deadline.
@usableFromInline package protocol BuiltInTransport: HTTPTransport {
  /// Whether a user's decorator or transport is below it, which needs to be held to the deadline.
  var hasUserCodeBelow: Bool { get }
}

/// What all our decorators share. Each writes only `decorate`, and gets a request whose load is running.
@usableFromInline package protocol BuiltInDecorator: BuiltInTransport, TransportDecorator {
  var next: NextTransport { get }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse
}

extension BuiltInDecorator {
  @usableFromInline package var base: any HTTPTransport { next.base }
  @usableFromInline package var hasUserCodeBelow: Bool { next.hasUserCode }
  @inlinable package var transportContext: TransportContext { next.context }

  /// Inlinable, so that it and `decorate` become one asynchronous call.
  @inlinable package func send(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.joinLoad(in: transportContext) else { return try await sendAsLoad(request) }
    return try await decorate(request)
  }
}
