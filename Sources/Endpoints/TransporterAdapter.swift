import EndpointCore

/// Puts a user's transporter below the stages.
struct TransporterAdapter: HTTPTransport {
  /// It need not be Sendable, so only `lane` calls it.
  private let transporter: Handoff<any Transporter>
  private let lane: WorkerExecutor = WorkerExecutor(name: "send", width: 1, replacesBlockedThreads: false)

  init(_ transporter: any Transporter) { self.transporter = Handoff(transporter) }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    let parcel = Parcel(request)
    let wrapped = try parcel.wrap()
    defer { parcel.expire() }
    let answer = Promise<Result<TransportationResult, CommunicatorError>>()
    let handle = try await lane.perform { transporter.value.send(wrapped) { answer.settle(.success($0)) } }
    let result: Result<TransportationResult, CommunicatorError>
    do {
      result = try await answer.value
    } catch {
      lane.run { handle.cancel() }
      throw error
    }
    guard parcel.wasOpened || !parcel.isSealed else { throw Self.failure(ofUnopened: result) }
    var response = try result.mapError(\.transportError).get().response
    guard response.statusCode != 0 else { throw CommunicatorError.unsupportedResponse.transportError }
    // A transporter that makes a new result from ours drops the stream.
    if response.attachment == nil, response.body.isEmpty, let ours = parcel.lastResponse,
      ours.statusCode == response.statusCode
    {
      response.attachment = ours.attachment
    }
    return response
  }

  /// The options were not applied, so even a success must not be passed on.
  private static func failure(ofUnopened result: Result<TransportationResult, CommunicatorError>)
    -> TransportError
  {
    guard case .failure(let error) = result else { return Parcel.undeliverable }
    guard case .networkError(let cause as URLError) = error, cause.code == .unsupportedURL else {
      return error.transportError
    }
    return Parcel.undeliverable.sent(false)
  }
}
