/// The transport that a decorator or a pipeline passes requests to, which may be a user's.
package struct NextTransport: Sendable {
  package let base: any HTTPTransport
  /// The base's, with what the decorator adds to it.
  package var context: TransportContext
  /// Whether the base or anything below it is a user's.
  package let hasUserCode: Bool
  private let isBuiltIn: Bool
  private let showsDeadline: Bool

  package init(_ base: any HTTPTransport, showsDeadline: Bool = true) {
    let builtIn = base as? any BuiltInTransport
    self.base = base
    self.showsDeadline = showsDeadline
    context = base.transportContext
    isBuiltIn = builtIn != nil
    hasUserCode = builtIn?.hasUserCodeBelow ?? true
  }

  @inline(__always) package nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    isBuiltIn ? try await base.send(request) : try await sendToUserCode(request)
  }

  @inline(never) private nonisolated(nonsending) func sendToUserCode(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    var request = request
    if showsDeadline { request.publishDeadline(in: context) }
    do {
      let response = try await DecoratedRequest.$current.withValue((request, context.attempts)) {
        try await base.send(request)
      }
      request.load.progress?.note(response)
      return response
    } catch {
      request.load.progress?.note(error)
      throw error
    }
  }
}
