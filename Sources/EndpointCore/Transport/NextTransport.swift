/// The transport that a decorator or a pipeline passes requests to, which may be a user's.
@usableFromInline package struct NextTransport: Sendable {
  package let base: any HTTPTransport
  /// The base's, with what the decorator adds to it.
  @usableFromInline package var context: TransportContext
  /// Whether the base or anything below it is a user's.
  package let hasUserCode: Bool
  private let isBuiltIn: Bool
  /// Whether a gate of ours is sure to come further down.
  private let leadsToGate: Bool
  private let showsDeadline: Bool

  package init(_ base: any HTTPTransport, showsDeadline: Bool = true) {
    let builtIn = base as? any BuiltInTransport
    self.base = base
    self.showsDeadline = showsDeadline
    context = base.transportContext
    isBuiltIn = builtIn != nil
    leadsToGate = isBuiltIn || context.isEngine
    hasUserCode = builtIn?.hasUserCodeBelow ?? true
  }

  @inline(__always) package nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    isBuiltIn ? try await base.send(request) : try await sendToUserCode(request)
  }

  @inline(never) private nonisolated(nonsending) func askHooks(about request: TransportRequest) async throws
    -> TransportResponse
  {
    try await Gate(queue: nil, context: context).pass(request, orSend: sendToUserCode)
  }

  @inline(never) private nonisolated(nonsending) func sendToUserCode(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    if !leadsToGate && request.hasHooks {
      return try await askHooks(about: request)
    }
    var request = request
    if showsDeadline { request.publishDeadline(in: context) }
    do {
      let response = try await LoadScope.$current.withValue(.decorating(request, engine: context.attempts)) {
        try await base.send(request)
      }
      request.progress?.note(response, to: request.method)
      return response
    } catch {
      request.progress?.note(error, of: request.method)
      guard !request.isFreeOfEffect, let failure = error as? TransportError else { throw error }
      throw failure.sent(true)
    }
  }
}
