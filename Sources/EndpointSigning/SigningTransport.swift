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
  /// stream, or a file under TLS. For another service it always is, so a one-shot stream is refused. If the server
  /// refuses a key and the signer's closure has another, the request is sent once more. A wrong clock is not
  /// corrected.
  ///
  /// - Parameters:
  ///   - origin: A URL whose scheme, host and port get signatures. Its path is ignored.
  ///   - signer: The service, the region and the key.
  /// - Returns: The decorated transport.
  public func signing(origin: URL, with signer: AWSSigner) -> some HTTPTransport {
    SigningTransport(
      next: NextTransport(self), origin: Origin.parse(origin), signer: signer,
      key: signer.makeKey(in: transportContext))
  }
}

private struct SigningTransport: BuiltInDecorator {
  /// What AWS says when the key is at fault, and not the request.
  private static let keyFaults: [String] = [
    "ExpiredToken", "InvalidToken", "InvalidAccessKeyId", "InvalidClientTokenId", "SignatureDoesNotMatch",
    "UnrecognizedClient", "InvalidSignature", "TokenRefreshRequired",
  ]

  let next: NextTransport
  let origin: Result<Origin, TransportError>
  let signer: AWSSigner
  let key: RenewedValue<AWSCredentials>
  var context: TransportContext { next.context }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    var response = try await signAndSend(request)
    if SignatureV4.isS3(signer.service), request.isMeant(for: try origin.get()),
      Self.isLateError(response, to: request)
    {
      response.statusCode = 500
    }
    return response
  }

  /// S3 sends its 200 before it has finished a copy or a multipart upload, and so reports a failure in the body.
  private static func isLateError(_ response: TransportResponse, to request: TransportRequest) -> Bool {
    guard response.statusCode == 200, request.method == .put || request.method == .post else { return false }
    // While it works, it sends blanks to keep the connection alive.
    let tags = response.body.split(separator: UInt8(ascii: "<"), maxSplits: 16)
    guard let root = tags.first(where: { $0.first?.isLetter == true }) else {
      // It broke off before any result.
      return tags.contains { $0.starts(with: "?xml".utf8) }
    }
    return root.prefix { $0 > 0x20 && $0 != ">" }.elementsEqual("Error".utf8)
  }

  private func signAndSend(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.wantsSignature(for: try origin.get()), !key.isCalledFromSource,
      !request.needsNoCredentials(in: context)
    else {
      return try await next.send(request)
    }
    var ticket = try await key.ticket(for: request)
    let response = try await send(request, with: &ticket)
    guard Self.blamesKey(response, to: request), request.mayGoAgain(after: response) else { return response }
    let refused = ticket
    ticket = try await key.ticket(for: request, replacing: refused)
    guard ticket.value != refused.value, request.body?.canBeSent != false else { return response }
    request.trace?.note("the key was refused, and has been replaced")
    request.countAnotherAttempt()
    return try await send(request, with: &ticket)
  }

  private func send(_ request: TransportRequest, with ticket: inout RenewedValue<AWSCredentials>.Ticket)
    async throws -> TransportResponse
  {
    let origin = try origin.get()
    return try await key.send(request, with: &ticket, through: next) {
      $0.addHook(SigningHook(origin: origin, signer: signer, credentials: $1))
    }
  }

  /// The answer to a HEAD has no body to say why.
  private static func blamesKey(_ response: TransportResponse, to request: TransportRequest) -> Bool {
    guard response.statusCode == 400 || response.statusCode == 403 else { return false }
    let text = String(bytes: response.body.prefix(4096))
    return request.method == .head || keyFaults.contains { text.contains($0) }
  }
}

private struct SigningHook: HopSigner {
  let origin: Origin
  let signer: AWSSigner
  let credentials: AWSCredentials

  var signerIdentity: [String] {
    [credentials.accessKeyID, credentials.secretAccessKey, credentials.sessionToken ?? ""]
  }

  func sign(_ request: inout TransportRequest) async throws {
    guard request.wantsSignature(for: origin) else { return }
    let hash = try await payloadHash(of: request)
    try signer.signature(with: credentials).sign(&request, payloadHash: hash)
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
