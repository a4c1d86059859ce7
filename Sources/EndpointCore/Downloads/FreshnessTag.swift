internal import CLinux
import Foundation

/// What "only if changed" remembers of a finished file: its time, and an extended attribute.
struct FreshnessTag: Codable, Equatable {
  private static let attribute: String = "user.endpoint.source"

  private var version: Int = 1
  private var resource: String
  private var query: String
  private var size: Int64
  private var modified: Int64
  private var etag: String?
  /// The fingerprint of where redirects led. An ETag means nothing at another resource.
  private var target: String?

  private init(url: RequestURL, status: stat, etag: String?, target: String?) {
    resource = url.resourceFingerprint
    query = url.queryFingerprint
    size = Int64(status.st_size)
    modified = Int64(status.st_mtim.tv_sec)
    self.etag = etag
    self.target = target
  }

  static func mark(_ file: OpenFile, from url: RequestURL, response: TransportResponse) {
    let headers = response.headers
    if let date = headers["Last-Modified"].flatMap(HTTPDate.parse) {
      let time = timespec(tv_sec: Int(date.timeIntervalSince1970), tv_nsec: 0)
      futimens(file.descriptor, [time, time])
    }
    guard let status = try? file.status(),
      let json = try? JSONEncoder().encode(
        FreshnessTag(
          url: url, status: status, etag: headers["ETag"], target: response.redirectedURL?.targetFingerprint))
    else { return }
    // Where attributes are not supported, the time alone serves.
    fsetxattr(file.descriptor, attribute, Array(json), json.count, 0)
  }

  /// Nil if the file was edited here, or came from another URL or from who knows where.
  static func condition(for file: OpenFile, from url: RequestURL) -> FreshnessCondition? {
    guard let status = try? file.status(), let time = HTTPDate.format(secondsSince1970: status.st_mtim.tv_sec)
    else { return nil }
    var buffer = [UInt8](repeating: 0, count: 4096)
    let count = fgetxattr(file.descriptor, attribute, &buffer, buffer.count)
    if count < 0 && errno == ENOTSUP {
      return FreshnessCondition(name: "If-Modified-Since", value: time, source: .unknown)
    }
    guard count > 0, let tag = try? JSONDecoder().decode(FreshnessTag.self, from: Data(buffer[..<count])),
      tag == FreshnessTag(url: url, status: status, etag: tag.etag, target: tag.target)
    else { return nil }
    let etag = tag.etag.flatMap { $0.utf8.contains(where: \.isControl) ? nil : $0 }
    return FreshnessCondition(
      name: etag == nil ? "If-Modified-Since" : "If-None-Match", value: etag ?? time,
      source: .known(target: tag.target))
  }
}

/// The header that asks for a file only if it differs.
struct FreshnessCondition {
  enum Source: Equatable {
    /// The file system has no attributes.
    case unknown
    case known(target: String?)
  }

  let name: String
  let value: String
  let source: Source

  /// Whether a 304 comes from the resource that the file came from.
  func isVouchedFor(by response: TransportResponse) -> Bool {
    source == .unknown || source == .known(target: response.redirectedURL?.targetFingerprint)
  }
}

extension RequestURL {
  /// A signed query is new each time, and would make every file look changed.
  fileprivate var targetFingerprint: String {
    let names = (query ?? "").lowercased().split(separator: "&").map { $0.prefix { $0 != "=" } }
    let isSigned = names.contains { name in
      name == "sig" || name.hasSuffix("signature") || name.hasSuffix("token")
    }
    return isSigned ? resourceFingerprint : fingerprint(absoluteString.utf8)
  }
}
