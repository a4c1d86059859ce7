/// The last stage above the transport that makes a hop. Observers hear the hop here, as it really goes out.
struct Hop: Sendable {
  private let transport: any HTTPTransport
  /// False above a user's decorator, which may send any number of hops for one request, or none.
  private let isObserved: Bool

  init(_ transport: any HTTPTransport, isObserved: Bool) {
    self.transport = transport
    self.isObserved = isObserved
  }

  var keepsDeadline: Bool { transport.isKnownToKeepDeadline }

  @inline(__always) nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    guard isObserved && (request.context.observation != nil || !request.context.hopDuties.isEmpty) else {
      return try await transport.send(request)
    }
    return try await sendObserved(request)
  }

  @inline(never) private nonisolated(nonsending) func sendObserved(_ asked: TransportRequest) async throws
    -> TransportResponse
  {
    var request = asked
    for duty in asked.context.hopDuties { try await duty.prepare(&request) }
    let step = request.startStep(.hop)
    do {
      try request.headers.validate()
      var response = try await transport.send(request)
      response.noteSent(request)
      step?.end(with: response)
      for duty in asked.context.hopDuties { await duty.note(&response, to: request) }
      return response
    } catch {
      step?.end(with: error)
      throw error
    }
  }
}
