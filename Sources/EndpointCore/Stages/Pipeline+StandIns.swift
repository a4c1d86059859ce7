extension Pipeline {
  /// A stored answer for a load that has failed, whose event has been posted. Nil if there is none.
  ///
  /// The request goes down once more, as the decorators' headers are part of its key. Ours let it straight through.
  @inline(never) func standIn(for failed: TransportRequest, after error: any Error) async
    -> TransportResponse?
  {
    var request = failed
    request.load.asksCacheAlone = true
    request.load.clock = LoadClock()
    guard var response = try? await transport.send(request), request.rejection(of: response) == nil else {
      return nil
    }
    if response.attachment != nil && request.isDeliveredInMemory {
      guard (try? await collect(&response, of: request)) != nil else { return nil }
    }
    let cause =
      (error as? TransportError)?.message
      ?? (error as? any StatusFailure)?.refusedStatus.map { "the server answered \($0)" }
    await context.announce(
      "a stored answer stands in for this failure: \(cause ?? "\(type(of: error))")", about: request)
    return response
  }
}
