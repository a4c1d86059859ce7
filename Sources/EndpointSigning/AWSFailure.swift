import EndpointCore
import Foundation

/// What an AWS service, or a store that speaks S3, means by a refusal. The lists follow the AWS SDKs' standard mode.
struct AWSFailure {
  private struct Body: Decodable {
    private enum CodingKeys: String, CodingKey {
      case type = "__type"
      case code
    }

    let type: String?
    let code: String?
  }

  private static let keyFaults: Set<String> = [
    "AuthFailure", "ExpiredToken", "InvalidAccessKeyId", "InvalidClientTokenId", "InvalidSignature",
    "InvalidToken",
    "InvalidTokenId", "SignatureDoesNotMatch", "TokenRefreshRequired", "UnrecognizedClient",
  ]
  private static let clockFaults: Set<String> = [
    "AuthFailure", "InvalidSignature", "RequestExpired", "RequestInTheFuture", "RequestTimeTooSkewed",
    "SignatureDoesNotMatch",
  ]
  private static let throttlings: Set<String> = [
    "BandwidthLimitExceeded", "EC2Throttled", "LimitExceeded", "PriorRequestNotComplete",
    "ProvisionedThroughputExceeded", "RequestLimitExceeded", "RequestThrottled", "SlowDown", "Throttled",
    "Throttling", "TooManyRequests", "TransactionInProgress",
  ]

  private let response: TransportResponse
  /// Without the suffix `Exception`, which only some services add. S3's answer to a HEAD has none.
  private let code: String?

  /// Nil unless the status is an error.
  init?(_ response: TransportResponse) {
    guard response.statusCode >= 400 else { return nil }
    self.response = response
    code = (Self.codeInHeaders(response.headers) ?? Self.code(inBody: response.body))?.replacing(
      "Exception", with: "")
  }

  /// The answer to a HEAD has no code. S3 gives it a 400 for an expired token, and a 403 also for a missing object.
  func blames(_ credentials: AWSCredentials, of method: RequestMethod) -> Bool {
    code.map(Self.keyFaults.contains)
      ?? (method == .head && response.statusCode == 400 && credentials.sessionToken != nil)
  }

  /// The server's time, if ours may be why it refused.
  var serverTime: Date? {
    guard code.map(Self.clockFaults.contains) ?? (response.statusCode == 403), response.headers["Age"] == nil
    else { return nil }
    return response.headers["Date"].flatMap(HTTPDate.parse)
  }

  /// The status that other servers give for the same, which is what a retry policy knows.
  var usualStatus: Int? {
    if response.statusCode == 500 { return 503 }
    guard response.statusCode < 500, let code else { return nil }
    return code == "RequestTimeout" ? 408 : Self.throttlings.contains(code) ? 429 : nil
  }

  /// What the headers say of the cause. The body is quoted anyway.
  static func note(on response: TransportResponse, signedFor region: String) -> String? {
    let code = codeInHeaders(response.headers).flatMap {
      response.body.prefix(4096).contains($0.utf8) ? nil : $0
    }
    let sentences = [
      code.map { "Its code is \($0.printable)." },
      response.headers["X-Amz-Bucket-Region"].map {
        "The bucket is in the region \($0.printable)"
          + ($0 == region ? "." : ", and the signer's is \(region).")
      },
    ].compactMap { $0 }
    return sentences.isEmpty ? nil : sentences.joined(separator: " ")
  }

  /// S3 sends its 200 before it has finished a copy or a multipart upload, and so reports a failure in the body.
  static func isLateError(_ response: TransportResponse, to request: TransportRequest) -> Bool {
    guard response.statusCode == 200, request.method == .put || request.method == .post else { return false }
    // While it works, it sends blanks to keep the connection alive.
    let tags = response.body.split(separator: UInt8(ascii: "<"), maxSplits: 16)
    guard let root = tags.first(where: { $0.first?.isLetter == true }) else {
      // It broke off before any result.
      return tags.contains { $0.starts(with: "?xml".utf8) }
    }
    return root.prefix { $0 > 0x20 && $0 != ">" }.elementsEqual("Error".utf8)
  }

  private static func codeInHeaders(_ headers: HeaderFields) -> String? {
    (headers["X-Amzn-ErrorType"] ?? headers["X-Amz-Error-Code"] ?? headers["X-Minio-Error-Code"]).flatMap(
      bareName)
  }

  private static func code(inBody body: Data) -> String? {
    let start = body.prefix(16 << 10)
    if let json = try? JSONDecoder().decode(Body.self, from: start) {
      return (json.type ?? json.code).flatMap(bareName)
    }
    return start.firstRange(of: "<Code>".utf8).map {
      String(bytes: start[$0.upperBound...].prefix { $0 != "<" })
    }
  }

  /// A name may have a namespace before it, and a URL after it.
  private static func bareName(_ name: String) -> String? {
    name.prefix { $0 != ":" }.split(separator: "#").last.map(String.init)
  }
}
