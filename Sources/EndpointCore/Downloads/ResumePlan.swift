/// How to continue a partial file, and whether a response does continue it.
package struct ResumePlan: Equatable {
  package enum Verdict: Equatable {
    /// The body follows on from `start`. The file has this length, if it is known.
    case append(length: Int64?)
    /// The body is the whole file.
    case replace
    /// The body is of no use: ask again, for the whole file.
    case refetch
    /// The response is no file. What is on disk stays.
    case other
  }

  package let record: ResumeRecord
  /// How many bytes to fetch again and compare, where an equal validator is not proof enough.
  package let overlap: Int64

  package var start: Int64 { record.bytes - overlap }

  /// Nil if the record is for another resource. `source` is as far as it is known before sending.
  init?(_ record: ResumeRecord, for source: DownloadSource) {
    guard record.resource == source.asked.resourceFingerprint else { return nil }
    self.record = record
    // With every byte on disk there is no rest to ask for, so an overlap stands in for it.
    let isProven = record.hasSameAccess(as: source) && record.bytes != record.length
    overlap = isProven ? 0 : min(64 << 10, (record.bytes + 1) / 2)
  }

  package func apply(to request: inout TransportRequest) {
    request.askForRange("\(start)-", ifStill: record.validator)
  }

  func judge(_ response: TransportResponse, from source: DownloadSource) -> Verdict {
    let headers = response.headers
    switch response.statusCode {
    case 206:
      guard record.isForObject(of: source),
        overlap > 0 || record.hasSameAccess(as: source),
        let range = headers.range(ofVersion: record.validator), range.first == start,
        let length = range.length ?? record.length, length == record.length ?? length,
        range.last == length - 1, length >= record.bytes
      else { return .refetch }
      return .append(length: length)
    case 412, 416: return .refetch
    case 200..<300: return headers.hasContentCoding || response.isPartInA200 ? .refetch : .replace
    default: return .other
    }
  }
}

extension TransportRequest {
  mutating func askForRange(_ range: String, ifStill validator: String) {
    headers["Range"] = "bytes=" + range
    headers["If-Range"] = validator
    options.decompresses = false
    acceptedStatuses = .list(acceptedStatuses.codes + [206])
  }
}

extension HeaderFields {
  /// Nil for a range of other bytes. A server may ignore `If-Range`, so the validator is checked again here.
  func range(ofVersion validator: String) -> ContentRange? {
    guard (self["ETag"] ?? self["Last-Modified"]) == validator, !hasContentCoding else { return nil }
    return self["Content-Range"].flatMap(ContentRange.init)
  }
}
