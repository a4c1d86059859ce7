import Foundation

/// The one way from a request to an accepted response, for both models.
///
/// The stages, in order: send through the decorators; validate the status and the media type; post at
/// most one event; have the front parse the body, where `parsing` turns a failure into its error.
package final class Pipeline: Sendable {
  /// Makes the front's own error for a response that was not accepted.
  package typealias Rejecter = @Sendable (Rejection, TransportResponse, TransportRequest) -> any Error

  /// A larger body is left out of an event that a stream may keep.
  private static let keptBodyLimit: Int = 4 << 10
  package let events: EventHub = EventHub()
  package let context: TransportContext
  package let log: LogRoute
  package let coders: Coders
  let transport: NextTransport
  private let handler: LogEntryHandler?
  private let reject: Rejecter
  /// The front's own options, which stand between a request's and the transport's.
  private let options: TransferOptions
  private let loads: AttemptRegister = AttemptRegister()

  package init(
    transport: any HTTPTransport, log handler: LogEntryHandler?, coders: Coders = Coders(),
    options: TransferOptions = TransferOptions(),
    reject: @escaping Rejecter
  ) {
    self.coders = coders
    self.transport = NextTransport(transport, showsDeadline: false)
    self.handler = handler
    self.reject = reject
    self.options = options
    context = transport.transportContext.adding(options)
    log = LogRoute(handler, context.log)
  }

  /// Runs one load: sends `request`, and has `finish` make the result of an acceptable response.
  package nonisolated(nonsending) func load<Value>(
    _ request: inout TransportRequest, reporting: EventScope,
    finish: nonisolated(nonsending) (inout TransportResponse, TransportRequest) async throws -> Value
  ) async throws -> Value {
    try startLoad(&request)
    defer { endLoad(request) }
    let step = request.startObservedLoad(in: context)
    var response: TransportResponse
    do {
      try request.validate()
      response = try await send(request)
    } catch {
      response = try await replace(error, of: request, in: step, reporting: reporting)
    }
    return try await judge(&response, to: request, in: step, reporting: reporting, finish: finish)
  }

  /// Kept apart, so that its locals are not part of every waiting load.
  @inline(never) private nonisolated(nonsending) func judge<Value>(
    _ response: inout TransportResponse, to request: TransportRequest, in step: RunningStep?,
    reporting: EventScope,
    finish: nonisolated(nonsending) (inout TransportResponse, TransportRequest) async throws -> Value
  ) async throws -> Value {
    do {
      if !request.accepts(response) {
        response = try await replace(response, to: request, reporting: reporting)
      }
      if reporting.contains(.responses) && events.awaitsRecovery {
        await events.noteAnswer(response, to: request)
      }
      let value = try await finish(&response, request)
      await request.progress?.takeVerdict()?.accept(response)
      step?.end(with: response)
      return value
    } catch {
      await request.progress?.takeVerdict()?.give(isAccepted: false)
      step?.end(with: error, after: response)
      throw error
    }
  }

  @inline(__always) nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    var response =
      transport.hasUserCode ? try await sendUnderWatch(request) : try await transport.base.send(request)
    if response.attachment != nil && request.isDeliveredInMemory { try await collect(&response, of: request) }
    return response
  }

  @inline(never) private nonisolated(nonsending) func sendUnderWatch(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    guard let watch = request.load.clock.watch else { return try await transport.send(request) }
    return try await watch.send(request, through: transport)
  }

  /// Reports a failure, and throws it unless a stored answer stands in.
  @inline(never) private func replace(
    _ error: any Error, of request: TransportRequest, in step: RunningStep?, reporting: EventScope
  ) async throws -> TransportResponse {
    let error = request.progress?.finalError(error) ?? error
    let reported = await report(error, of: request, reporting: reporting)
    if let other = await fallback(for: request, after: .error(error), reportedAs: reported) { return other }
    step?.end(with: error)
    throw reported
  }

  /// The same for a response that is not accepted.
  @inline(never) private func replace(
    _ response: TransportResponse, to request: TransportRequest, reporting: EventScope
  ) async throws -> TransportResponse {
    guard let rejection = request.rejection(of: response) else { return response }
    let reported = await report(rejection, of: response, to: request, reporting: reporting)
    guard
      let other = await fallback(
        for: request, after: .refusedStatus(response.statusCode), reportedAs: reported)
    else { throw reported }
    return other
  }

  @inline(never) private func startLoad(_ request: inout TransportRequest) throws(TransportError) {
    addOptions(to: &request)
    do { try loads.enter() } catch {
      throw TransportError(kind: .shutDown, message: "the client was shut down", requestWasSent: false)
        .located(at: request)
    }
    request.load.log = handler
    // A limit of zero is reported by the engine, as a mistake.
    let total = transport.hasUserCode ? request.total(in: context) : 0
    let watch =
      total > 0 && total < .max ? DeadlineWatch(total: total, by: context.limitClock) : nil
    request.startLoad(in: context, watchedBy: watch)
  }

  package func addOptions(to request: inout TransportRequest) {
    guard !options.isEmpty else { return }
    request.options = request.options.merged(over: options)
    request.load.clientOptions = options
  }

  @inline(never) private func endLoad(_ request: TransportRequest) {
    request.progress?.end()
    loads.leave()
  }

  /// Refuses new loads, and waits for those under way.
  package func close(within limit: Duration) async {
    let isIdle = Promise<Void>()
    loads.close { isIdle.settle(.success(())) }
    // As with a transport's shutdown, a caller that is cancelled still waits.
    await Task(executorPreference: WorkerExecutor.background) {
      _ = try? await isIdle.value(within: limit, or: .success(()))
    }.value
  }

  /// A decorator may answer any load with a stream.
  @inline(never) func collect(_ response: inout TransportResponse, of request: TransportRequest) async throws
  {
    // A response that is not accepted keeps the start of its body, when it is reported.
    guard request.acceptedStatuses.contains(response.statusCode) else { return }
    let plan = BodyRules(request.options.merged(over: context.options)).plan(
      for: request, status: response.statusCode, headers: [:])
    try await response.collect(try response.openBody(), by: plan)
  }

  /// Runs a front's parser. An error of the user's own passes through unchanged.
  package func parsing<Payload>(
    _ response: TransportResponse, to request: TransportRequest, _ parse: () throws -> Payload
  ) throws -> Payload {
    do {
      return try coders.providing { try response.headers.providingCharset(to: parse) }
    } catch let error as TransportError {
      throw error.located(at: request)
    } catch {
      throw Rejection(error, decoding: "\(Payload.self)").map { reject($0, response, request) } ?? error
    }
  }

  /// Posts the event, if any, for a load that failed, and returns the error to throw.
  @inline(never) package func report(_ error: any Error, of request: TransportRequest, reporting: EventScope)
    async
    -> any Error
  {
    guard let failure = TransportError(matching: error) else {
      return error
    }
    let located = failure.located(at: request)
    if reporting.contains(.failures), !located.isOneReplicas,
      let kind = EndpointEvent.Kind(status: nil, failure: located.kind)
    {
      let event = EndpointEvent(
        kind: kind, url: request.redactedURL, redirectedURL: located.redirectedURL, error: located)
      await events.post(event, failingOrigin: located.redirectedOrigin ?? request.url.origin)
    }
    return located
  }

  @inline(never) private func report(
    _ rejection: Rejection, of response: TransportResponse, to request: TransportRequest,
    reporting: EventScope
  ) async -> any Error {
    var response = response
    await response.keepErrorBody()
    let error = reject(rejection, response, request)
    guard reporting.contains(.responses) else { return error }
    if let kind = EndpointEvent.Kind(status: response.statusCode, failure: nil) {
      let hop = response.redirectedURL?.redacted(by: request.redactionRule)
      func event(_ error: any Error) -> EndpointEvent {
        EndpointEvent(kind: kind, url: request.redactedURL, redirectedURL: hop, error: error)
      }
      let isTooLargeToKeep = response.body.count > Self.keptBodyLimit
      response.body = Data()
      await events.post(
        event(error), kept: isTooLargeToKeep ? event(reject(rejection, response, request)) : nil)
    } else {
      await events.noteAnswer(response, to: request)
    }
    return error
  }
}
