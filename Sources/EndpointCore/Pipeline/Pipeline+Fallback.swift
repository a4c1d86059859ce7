extension Pipeline {
  /// Another answer for a load that has failed, whose event has been posted. Nil if there is none.
  ///
  /// It comes through the decorators, as their headers are part of a request's identity, and under the same deadline.
  @inline(never) func fallback(
    for failed: TransportRequest, after failure: LoadFailure, reportedAs error: any Error
  ) async -> TransportResponse? {
    await failed.progress?.takeVerdict()?.give(isAccepted: false)
    guard let request = context.fallback?.request(replacing: failed, after: failure),
      let response = try? await send(request), request.rejection(of: response) == nil
    else { return nil }
    let cause =
      (error as? TransportError)?.message
      ?? (error as? any StatusFailure)?.refusedStatus.map { "the server answered \($0)" }
    await context.announce(
      "a stored answer stands in for this failure: \(cause ?? "\(type(of: error))")", about: request)
    return response
  }
}
