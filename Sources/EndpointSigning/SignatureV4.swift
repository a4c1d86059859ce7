import EndpointCore
import Foundation

/// The arithmetic of AWS Signature Version 4, for one key at one time.
struct SignatureV4 {
  static let unsignedPayload: String = "UNSIGNED-PAYLOAD"
  private static let algorithm: String = "AWS4-HMAC-SHA256"
  /// Like S3, OpenSearch Serverless and Glacier want the body's hash in a header.
  private static let otherHashReaders: Set<String> = ["aoss", "glacier"]
  /// The engine or a proxy may set or change these.
  private static let unsignedHeaders: Set<String> = [
    "authorization", "accept-encoding", "baggage", "cache-control", "connection", "content-length", "cookie",
    "expect",
    "from", "keep-alive", "max-forwards", "pragma", "proxy-authorization", "referer", "te", "traceparent",
    "tracestate",
    "trailer", "transfer-encoding", "upgrade", "user-agent", "x-amzn-trace-id",
  ]
  /// A caching proxy drops these from a read, and answers them itself. On a write their loss must break the signature.
  private static let unsignedHeadersOfReads: Set<String> = [
    "if-modified-since", "if-none-match", "if-range", "range",
  ]

  private let credentials: AWSCredentials
  private let region: String
  private let service: String
  /// Such as 20150830T123600Z.
  private let time: String

  init(_ credentials: AWSCredentials, region: String, service: String, date: Date) throws(TransportError) {
    guard region.fitsInScope, service.fitsInScope else {
      throw .invalidRequest("the AWS region or service is empty or has an illegal character")
    }
    self.credentials = credentials
    self.region = region
    self.service = service
    time =
      date.formatted(
        .iso8601.year().month().day().dateSeparator(.omitted).time(includingFractionalSeconds: false)
          .timeSeparator(.omitted)) + "Z"
  }

  /// S3 takes a key as it is. Other services tidy the path, and escape it a second time.
  static func isS3(_ service: String) -> Bool {
    service == "s3" || service.hasPrefix("s3-") || service == "s3express"
  }

  private var scope: String { "\(time.prefix(8))/\(region)/\(service)/aws4_request" }

  func sign(_ request: inout TransportRequest, payloadHash: String) throws(TransportError) {
    request.url = try spelledForSigning(request.url)
    request.headers["X-Amz-Date"] = time
    if let token = credentials.sessionToken { request.headers["X-Amz-Security-Token"] = token }
    if Self.isS3(service) || Self.otherHashReaders.contains(service) {
      request.headers["X-Amz-Content-Sha256"] = payloadHash
    }
    let isRead = request.method == .get || request.method == .head
    let unsigned = Self.unsignedHeaders.union(isRead ? Self.unsignedHeadersOfReads : [])
    let headers = Self.canonicalHeaders(
      request.headers.filter { !unsigned.contains($0.name.lowercased()) }, for: request.url)
    let signature = try signature(request.method, request.url, headers: headers, payloadHash: payloadHash)
    request.headers["Authorization"] =
      "\(Self.algorithm) Credential=\(credentials.accessKeyID)/\(scope), SignedHeaders=\(Self.names(headers)), Signature=\(signature)"
  }

  func presign(_ method: RequestMethod, _ url: RequestURL, headers fields: HeaderFields, seconds: Int64)
    throws(TransportError) -> RequestURL
  {
    var url = try spelledForSigning(url)
    let headers = Self.canonicalHeaders(fields, for: url)
    let parameters: KeyValuePairs<String, String?> = [
      "X-Amz-Algorithm": Self.algorithm, "X-Amz-Credential": "\(credentials.accessKeyID)/\(scope)",
      "X-Amz-Date": time,
      "X-Amz-Expires": String(seconds), "X-Amz-Security-Token": credentials.sessionToken,
      "X-Amz-SignedHeaders": Self.names(headers),
    ]
    for case (let name, let value?) in parameters { url.setQueryValue(value, for: name) }
    let payloadHash = Self.isS3(service) ? Self.unsignedPayload : try BodyHash.hex(of: Data())
    url.setQueryValue(
      try signature(method, url, headers: headers, payloadHash: payloadHash), for: "X-Amz-Signature")
    return url
  }

  private func signature(
    _ method: RequestMethod, _ url: RequestURL, headers: [(name: String, value: String)], payloadHash: String
  )
    throws(TransportError) -> String
  {
    let query = Self.parameters(of: url).map { ($0.name, $0.value ?? "") }.sorted(by: <).map { "\($0)=\($1)" }
    let canonical = [
      method.rawValue, canonicalPath(url.path), query.joined(separator: "&"),
      headers.map { "\($0):\($1)\n" }.joined(),
      Self.names(headers), payloadHash,
    ]
    let text = [
      Self.algorithm, time, scope, try BodyHash.hex(of: Data(canonical.joined(separator: "\n").utf8)),
    ]
    var key = Array(("AWS4" + credentials.secretAccessKey).utf8)
    for part in scope.split(separator: "/") { key = try hmac(String(part), key: key) }
    return try hmac(text.joined(separator: "\n"), key: key).hex
  }

  /// The same URL in the one spelling that is signed, so that no server can read a `+` or an escape another way.
  private func spelledForSigning(_ url: RequestURL) throws(TransportError) -> RequestURL {
    var path = url.path
    if Self.isS3(service) {
      path = Self.escapingSegments(of: PercentEncoding.decode(url.path))
      guard Self.dotCount(in: path) == Self.dotCount(in: url.path) else {
        throw .invalidRequest(
          "the object's key has a \".\" or \"..\" segment, which a proxy would take for another key")
      }
    }
    let query = Self.parameters(of: url).map { $0.name + ($0.value.map { "=" + $0 } ?? "") }.joined(
      separator: "&")
    return try RequestURL(url.origin.description + path + (query.isEmpty ? "" : "?" + query))
  }

  private func canonicalPath(_ path: String) -> String {
    guard !Self.isS3(service) else { return path }
    var kept: [Substring] = []
    for segment in path.split(separator: "/") where segment != "." {
      if segment == ".." { _ = kept.popLast() } else { kept.append(segment) }
    }
    let tidy = "/" + kept.joined(separator: "/") + (path.hasSuffix("/") && !kept.isEmpty ? "/" : "")
    return Self.escapingSegments(of: Array(tidy.utf8))
  }

  private static func dotCount(in path: String) -> Int {
    path.split(separator: "/").count { $0 == "." || $0 == ".." }
  }

  private static func escapingSegments(of bytes: [UInt8]) -> String {
    bytes.split(omittingEmptySubsequences: false) { $0 == "/" }.map(PercentEncoding.component.encode(bytes:))
      .joined(separator: "/")
  }

  /// Each name and value, escaped anew.
  private static func parameters(of url: RequestURL) -> [(name: String, value: String?)] {
    (url.query ?? "").split(separator: "&").map { parameter in
      let halves = parameter.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map {
        PercentEncoding.component.encode(bytes: PercentEncoding.decode($0.replacing("+", with: "%20")))
      }
      return (halves[0], halves.dropFirst().first)
    }
  }

  private static func canonicalHeaders(_ fields: HeaderFields, for url: RequestURL) -> [(
    name: String, value: String
  )] {
    var values: [String: [String]] = fields["Host"] == nil ? ["host": [url.origin.authority]] : [:]
    for field in fields {
      let words = field.value.utf8.split(whereSeparator: \.isBlank).map { String(bytes: $0) }
      values[field.name.lowercased(), default: []].append(words.joined(separator: " "))
    }
    return values.map { ($0, $1.joined(separator: ",")) }.sorted { $0.name < $1.name }
  }

  private static func names(_ headers: [(name: String, value: String)]) -> String {
    headers.map(\.name).joined(separator: ";")
  }
}
