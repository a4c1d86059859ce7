internal import CLinux
import Foundation

/// What "only if changed" remembers of a finished file: its time, and an extended attribute.
///
/// Where the file system has no attributes, a digest of the tag stands in the nanoseconds of the file's time.
struct FreshnessTag: Codable {
  private static let attribute: String = "user.endpoint.source"

  private var version: Int = 1
  private var resource: String
  private var query: String
  private var size: Int64
  private var modified: Int64
  fileprivate var etag: String?
  /// The digests of the last hop's `ResourceIdentity`. Others may read the attribute, so it has too little of
  /// `access` to try passwords against.
  private var object: String?
  private var access: String?
  /// In place of those, earlier releases wrote the fingerprint of where redirects led.
  private var target: String?

  fileprivate init(source: DownloadSource, status: stat, etag: String?) {
    resource = source.asked.resourceFingerprint
    query = source.asked.queryFingerprint
    size = Int64(status.st_size)
    modified = Int64(status.st_mtim.tv_sec)
    self.etag = etag
    object = source.identity.objectDigest
    access = Self.shortAccess(of: source)
  }

  /// Leaves the file unmarked if the response has nothing that would show a change.
  static func mark(_ file: OpenFile, from source: DownloadSource, headers: HeaderFields) {
    let lastModified = headers["Last-Modified"].flatMap(HTTPDate.parse)
    if let lastModified { file.setTime(seconds: Int(lastModified.timeIntervalSince1970), nanoseconds: 0) }
    let etag = headers["ETag"].flatMap { $0.isEmpty || $0.utf8.contains(where: \.isControl) ? nil : $0 }
    // A file may change twice in the second that its date names (RFC 9110 §8.8.2.2).
    let sent = headers["Date"].flatMap(HTTPDate.parse) ?? Date()
    guard etag != nil || sent.timeIntervalSince(lastModified ?? sent) >= 1, let status = try? file.status()
    else {
      return
    }
    let tag = FreshnessTag(source: source, status: status, etag: etag)
    guard let json = try? JSONEncoder().encode(tag),
      fsetxattr(file.descriptor, attribute, Array(json), json.count, 0) != 0, errno == ENOTSUP,
      lastModified != nil
    else { return }
    file.setTime(seconds: status.st_mtim.tv_sec, nanoseconds: tag.nanoseconds)
  }

  /// Nil if the file was edited here, or came from another URL or from who knows where.
  static func condition(for file: OpenFile, from url: RequestURL) -> FreshnessCondition? {
    guard let status = try? file.status(), let time = HTTPDate.format(secondsSince1970: status.st_mtim.tv_sec)
    else { return nil }
    var buffer = [UInt8](repeating: 0, count: 4096)
    let count = fgetxattr(file.descriptor, attribute, &buffer, buffer.count)
    if count < 0 && errno == ENOTSUP && status.st_mtim.tv_nsec != 0 {
      return FreshnessCondition(name: "If-Modified-Since", value: time, tag: nil, status: status)
    }
    guard count > 0, let tag = try? JSONDecoder().decode(FreshnessTag.self, from: Data(buffer[..<count])),
      tag.version == 1, tag.resource == url.resourceFingerprint, tag.query == url.queryFingerprint,
      tag.size == status.st_size, tag.modified == status.st_mtim.tv_sec,
      tag.etag?.utf8.contains(where: \.isControl) != true
    else { return nil }
    return FreshnessCondition(
      name: tag.etag == nil ? "If-Modified-Since" : "If-None-Match", value: tag.etag ?? time, tag: tag,
      status: status)
  }

  fileprivate func describes(_ source: DownloadSource) -> Bool {
    guard source.isObject(object) else { return false }
    guard object != nil else {
      return target
        == source.redirectedURL.map {
          $0.hasSignedQuery ? $0.resourceFingerprint : fingerprint($0.absoluteString.utf8)
        }
    }
    // A date says only that what this caller may read is no newer.
    return etag != nil || (access != nil && access == Self.shortAccess(of: source))
  }

  /// Never zero, which is what a file system without them shows.
  fileprivate var nanoseconds: Int {
    let parts = [
      resource, query, "\(size)", "\(modified)", object ?? "", etag ?? access ?? UUID().uuidString,
    ]
    return (Int(SHA256.hex(ofParts: parts).prefix(12), radix: 16) ?? 0) % 999_999_999 + 1
  }

  private static func shortAccess(of source: DownloadSource) -> String? {
    source.identity.accessDigest.map { String($0.prefix(4)) }
  }
}

/// The header that asks for a file only if it differs.
struct FreshnessCondition {
  let name: String
  let value: String
  /// Nil where the file system has no attributes.
  fileprivate let tag: FreshnessTag?
  fileprivate let status: stat

  /// Whether a 304 is about this very file. A server also gives one for a file that is older than ours.
  func isVouchedFor(at path: String, by response: TransportResponse, from source: DownloadSource) -> Bool {
    // Another download may replace the file while the request is under way.
    guard FileStamp(path: path) == FileStamp(status) else { return false }
    let etag = response.headers["ETag"]
    if let own = tag?.etag {
      guard etag?.trimmingPrefix("W/") ?? own.trimmingPrefix("W/") == own.trimmingPrefix("W/") else {
        return false
      }
    } else if let date = response.headers["Last-Modified"].flatMap(HTTPDate.parse) {
      guard Int(date.timeIntervalSince1970) == status.st_mtim.tv_sec else { return false }
    }
    return tag?.describes(source)
      ?? (FreshnessTag(source: source, status: status, etag: etag).nanoseconds == status.st_mtim.tv_nsec)
  }
}

extension OpenFile {
  fileprivate func setTime(seconds: Int, nanoseconds: Int) {
    let time = timespec(tv_sec: seconds, tv_nsec: nanoseconds)
    futimens(descriptor, [time, time])
  }
}
