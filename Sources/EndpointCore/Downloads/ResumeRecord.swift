import Foundation

/// What a partial file holds. docs/reference/stored-formats.md describes the format, which later releases must open.
package struct ResumeRecord: Codable, Equatable, Sendable {
  /// 2 only if it has `parts`, so that earlier releases can continue any other.
  package var version: Int = 1
  /// The fingerprint of the origin and path.
  package var resource: String
  /// The fingerprint of the query. Nil if a redirect led to the file, as it may lead elsewhere next time.
  package var query: String?
  /// The two digests of the last hop's `ResourceIdentity`. A record from an earlier release has neither.
  package var object: String?
  package var access: String?
  /// A strong `ETag` or `Last-Modified`.
  package var validator: String
  /// The whole file's size, if it is known.
  package var length: Int64?
  /// How many bytes at the start of the partial file are synced.
  package var bytes: Int64 = 0

  /// What else is synced, after a gap, in order.
  private var parts: [Range<Int64>]?

  private static let maxParts: Int = 256
  package static let maxSize: Int = 16 << 10

  /// Nil if the response cannot be continued later.
  init?(_ response: TransportResponse, from source: DownloadSource) {
    guard response.statusCode == 200, !response.cameCompressed,
      let validator = response.headers.strongValidator, validator.utf8.count <= 1024
    else { return nil }
    resource = source.asked.resourceFingerprint
    self.validator = validator
    length = response.headers.contentLength
    note(source)
  }

  /// All that is synced.
  package var claimed: [Range<Int64>] {
    get { [0..<bytes] + (parts ?? []) }
    set {
      bytes = newValue.first { $0.lowerBound == 0 }?.upperBound ?? 0
      let later = newValue.filter { $0.lowerBound > 0 }.prefix(Self.maxParts)
      (parts, version) = later.isEmpty ? (nil, 1) : (Array(later), 2)
    }
  }

  /// Where the last synced byte ends.
  var extent: Int64 { parts?.last?.upperBound ?? bytes }

  private var isConsistent: Bool {
    guard let parts else { return version == 1 && bytes <= length ?? .max }
    return version == 2 && extent <= length ?? 0
      && zip(claimed, parts).allSatisfy { $0.upperBound < $1.lowerBound && !$1.isEmpty }
  }

  mutating func note(_ source: DownloadSource) {
    query = source.redirectedURL == nil ? source.asked.queryFingerprint : nil
    object = source.identity.objectDigest
    access = source.identity.accessDigest
  }

  func isForObject(of source: DownloadSource) -> Bool {
    // A fingerprint of the whole query does not say which parameter differs. Only a signature explains it.
    let isOtherQuery = query != nil && query != source.asked.queryFingerprint && !source.asked.hasSignedQuery
    return source.isObject(object) && (object != nil || !isOtherQuery)
  }

  /// Whether an equal validator is proof enough, with no overlap.
  func hasSameAccess(as source: DownloadSource) -> Bool {
    guard source.redirectedURL == nil, query == source.asked.queryFingerprint else { return false }
    return object == nil
      ? !source.identity.hasOwnHeaders : access != nil && access == source.identity.accessDigest
  }

  /// Nil if the record is damaged or of another version.
  package init?(stored data: Data) {
    let lines = data.split(separator: 0x0A, maxSplits: 2, omittingEmptySubsequences: false)
    guard lines.count == 3, lines[1].elementsEqual(fingerprint(lines[0]).utf8),
      let record = try? JSONDecoder().decode(ResumeRecord.self, from: Data(lines[0])),
      record.bytes > 0, record.isConsistent,
      !record.validator.utf8.contains(where: \.isControl)
    else { return nil }
    self = record
  }

  /// One line of JSON, then a line with its fingerprint, which exposes a torn write.
  package var stored: Data {
    let json = (try? JSONCoding.encode(self, using: JSONCoding.plainEncoder)) ?? Data()
    return json + Data("\n\(fingerprint(json))\n".utf8)
  }
}

extension RequestURL {
  var resourceFingerprint: String { fingerprint((origin.description + path).utf8) }
  var queryFingerprint: String { fingerprint((query ?? "").utf8) }

  /// As records and attributes without a digest of headers were written.
  var hasSignedQuery: Bool {
    (query ?? "").lowercased().split(separator: "&").map { $0.prefix { $0 != "=" } }.contains { name in
      name == "sig" || name.hasSuffix("signature") || name.hasSuffix("token")
    }
  }
}

extension HeaderFields {
  /// A validator that changes with every change of the bytes (RFC 9110 §8.8.2.2, §13.1.5).
  var strongValidator: String? {
    if let tag = self["ETag"] {
      return tag.isEmpty || tag.utf8.prefix(2).equalsIgnoringCase("W/".utf8) ? nil : tag
    }
    guard let text = self["Last-Modified"], let modified = HTTPDate.parse(text),
      let sent = self["Date"].flatMap(HTTPDate.parse), sent.timeIntervalSince(modified) >= 1
    else { return nil }
    return text
  }
}
