import EndpointCore
import EndpointPolicies
import Foundation

extension HTTPTransport {
  /// This transport, signing each hop to one origin just before it goes out.
  ///
  /// So a redirect, a resumed download and a retry each get a new signature. A request with an `Authorization` of its
  /// own or a presigned URL is left alone. Where S3 reports a failure in the body of a 200, the status becomes 500.
  ///
  /// That holds for a PUT or POST that is loaded into memory. For S3, the body is hashed unless it is a one-shot
  /// stream, or a file under TLS. For another service it always is, so a one-shot stream is refused.
  ///
  /// If the server refuses a key and the signer's closure has another, the request is sent once more. So it is if the
  /// server's clock is over four minutes from ours, and later signatures then have its time.
  ///
  /// To `retrying`, AWS's 500 counts as a 503, its `RequestTimeout` as a 408, and its throttling errors as a 429.
  ///
  /// - Parameters:
  ///   - origin: A URL whose scheme, host and port get signatures. Its path is ignored.
  ///   - signer: The service, the region and the key.
  /// - Returns: The decorated transport.
  public func signing(origin: URL, with signer: AWSSigner) -> some HTTPTransport {
    let clock = ServerClock(ownTime: signer.date)
    return SigningTransport(
      next: NextTransport(self), origin: Origin.parse(origin), signer: signer, clock: clock,
      key: signer.makeKey(in: transportContext, expiringBy: clock))
  }
}

private struct SigningTransport: BuiltInDecorator {
  let next: NextTransport
  let origin: Result<Origin, TransportError>
  let signer: AWSSigner
  let clock: ServerClock
  let key: RenewedValue<AWSCredentials>
  var context: TransportContext { next.context }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    var response = try await signAndSend(request)
    // No hook has seen the answer to a presigned URL, nor one that came compressed.
    if request.isMeant(for: try origin.get()) { signer.interpret(&response, to: request) }
    return response
  }

  private func signAndSend(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.wantsSignature(for: try origin.get()), !key.isCalledFromSource,
      !request.needsNoCredentials(in: context)
    else {
      return try await next.send(request)
    }
    var ticket = try await key.ticket(for: request)
    var (hasCorrectedClock, hasReplacedKey) = (false, false)
    while true {
      let lead = clock.lead
      let response = try await send(request, with: &ticket)
      guard let failure = AWSFailure(response), request.mayGoAgain(after: response) else { return response }
      if !hasCorrectedClock, let time = failure.serverTime, clock.correct(to: time, after: lead) {
        hasCorrectedClock = true
        await context.announce(
          "this machine's clock is \(Int(abs(clock.lead))) s from the server's, so signatures get the server's time",
          about: request)
      } else if !hasReplacedKey, failure.blames(ticket.value, of: request.method) {
        hasReplacedKey = true
        let refused = ticket
        ticket = try await key.ticket(for: request, replacing: refused)
        guard ticket.value != refused.value else { return response }
        request.trace?.note("the key was refused, and has been replaced")
      } else {
        return response
      }
      guard request.body?.canBeSent != false else { return response }
      request.countAnotherAttempt()
    }
  }

  private func send(_ request: TransportRequest, with ticket: inout RenewedValue<AWSCredentials>.Ticket)
    async throws -> TransportResponse
  {
    let origin = try origin.get()
    return try await key.send(request, with: &ticket, through: next) {
      $0.addHook(SigningHook(origin: origin, signer: signer, clock: clock, credentials: $1))
    }
  }
}

extension AWSSigner {
  fileprivate func interpret(_ response: inout TransportResponse, to request: TransportRequest) {
    if SignatureV4.isS3(service) && AWSFailure.isLateError(response, to: request) {
      response.statusCode = 500
    }
    guard response.statusCode >= 300 else { return }
    response.usualStatus = { AWSFailure($0)?.usualStatus }
    response.causeNote = response.causeNote ?? AWSFailure.note(on: response, signedFor: region)
  }
}

private struct SigningHook: InterpretingSigner {
  let origin: Origin
  let signer: AWSSigner
  let clock: ServerClock
  let credentials: AWSCredentials

  var signerIdentity: [String] {
    [credentials.accessKeyID, credentials.secretAccessKey, credentials.sessionToken ?? ""]
  }

  func sign(_ request: inout TransportRequest) async throws {
    guard request.wantsSignature(for: origin) else { return }
    let hash = try await payloadHash(of: request)
    try signer.signature(with: credentials, at: clock.now).sign(&request, payloadHash: hash)
  }

  func interpret(_ response: inout TransportResponse, to hop: TransportRequest) {
    if hop.isMeant(for: origin) { signer.interpret(&response, to: hop) }
  }

  /// Under TLS, S3 does without the hash, which spares a file a second reading.
  private func payloadHash(of request: TransportRequest) async throws -> String {
    if let given = request.headers["X-Amz-Content-Sha256"] { return given }
    guard let body = request.body, body.isStreamed else {
      return try BodyHash.hex(of: request.body?.data ?? Data())
    }
    if SignatureV4.isS3(signer.service) && (request.url.origin.isSecure || body.isOneShot) {
      return SignatureV4.unsignedPayload
    }
    guard !body.isOneShot else {
      throw TransportError.invalidRequest(
        "a one-shot stream cannot be hashed for its signature. Upload from a file or from memory, or set X-Amz-Content-Sha256."
      )
    }
    let hash = BodyHash()
    try await body.read { hash.update(with: $0) }
    return try hash.finish()
  }
}

extension TransportRequest {
  fileprivate func wantsSignature(for origin: Origin) -> Bool {
    takesCredentials(for: origin) && !url.hasQueryValue(for: "X-Amz-Signature")
  }
}
