/// The call from a stage to a transport that makes one hop, with the work that belongs just before it.
///
/// 1. `complete`: observers hear the hop and set their headers, and the jar adds its cookies. After that the request is what goes out, and a download is told so.
/// 2. The cache, if there is one, looks at that request.
/// 3. `passGate`: its hooks pace and sign it.
package struct Hop: Sendable {
  package struct Work: OptionSet {
    package let rawValue: UInt8

    package init(rawValue: UInt8) { self.rawValue = rawValue }

    package static var complete: Work { Work(rawValue: 1) }
    package static var passGate: Work { Work(rawValue: 2) }
  }

  private let transport: NextTransport
  /// None above a user's decorator, which may send any number of hops for one request.
  private var work: Work
  private let gate: Gate
  let context: TransportContext

  package init(_ transport: any HTTPTransport, doing work: Work, in context: TransportContext) {
    self.context = context
    self.transport = NextTransport(transport, showsDeadline: false)
    self.work = work
    gate = Gate(queue: transport as? any QueueingTransport, context: context)
  }

  /// One stage does both, which spares each request a call.
  package func adding(_ more: Work) -> Hop {
    var hop = self
    hop.work.formUnion(more)
    return hop
  }

  package var hasUserCode: Bool { transport.hasUserCode }

  @inline(__always) package nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    if needsCompleting(request) { return try await completeAndSend(request) }
    return try await pass(request)
  }

  @inline(__always) private nonisolated(nonsending) func pass(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    let isGate = work.contains(.passGate)
    let response =
      isGate && request.hasHooks ? try await askHooks(about: request) : try await transport.send(request)
    if isGate { request.progress?.note(response, to: request.method) }
    return response
  }

  @inline(never) private nonisolated(nonsending) func askHooks(about request: TransportRequest) async throws
    -> TransportResponse
  {
    try await gate.pass(request) { try await transport.send($0) }
  }

  private func needsCompleting(_ request: TransportRequest) -> Bool {
    work.contains(.complete)
      && (request.load.observation != nil || request.usesJar(of: context)
        || request.isDownload || request.hasCrossedOrigins)
  }

  @inline(never) private nonisolated(nonsending) func completeAndSend(_ asked: TransportRequest) async throws
    -> TransportResponse
  {
    var request = asked
    let step = complete(&request)
    do {
      try request.headers.validate()
      var response = try await pass(request)
      response.noteSent(request)
      step?.end(with: response)
      if request.isDownload { tellDownload(of: response, to: request) }
      return response
    } catch {
      step?.end(with: error)
      throw error
    }
  }

  private func complete(_ request: inout TransportRequest) -> RunningStep? {
    // Decorators have had the request since it crossed.
    if request.hasCrossedOrigins { OriginCrossing.stripHeaders(of: &request) }
    let step = request.startStep(.hop)
    request.addBoundary()
    request.takeStoredCookies(from: context)
    return step
  }

  /// Any other transport than the engine may have followed redirects itself.
  private func tellDownload(of response: TransportResponse, to request: TransportRequest) {
    guard context.isEngine else { return }
    var sent = request
    sent.load.download = nil
    sent.storedCookies = response.laterCookies ?? request.storedCookies
    let hop = DownloadChannel.LastHop(
      request: sent, hasUnprovenEnd: response.hasUnprovenEnd)
    request.load.download?.lastHop.withLock { $0 = hop }
  }
}
