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

  private init(url: RequestURL, status: stat, etag: String?) {
    resource = url.resourceFingerprint
    query = url.queryFingerprint
    size = Int64(status.st_size)
    modified = Int64(status.st_mtim.tv_sec)
    self.etag = etag
  }

  static func mark(_ file: OpenFile, from url: RequestURL, headers: HeaderFields) {
    if let date = headers["Last-Modified"].flatMap(HTTPDate.parse) {
      let time = timespec(tv_sec: Int(date.timeIntervalSince1970), tv_nsec: 0)
      futimens(file.descriptor, [time, time])
    }
    guard let status = try? file.status(),
      let json = try? JSONEncoder().encode(FreshnessTag(url: url, status: status, etag: headers["ETag"]))
    else { return }
    // Where attributes are not supported, the time alone serves.
    fsetxattr(file.descriptor, attribute, Array(json), json.count, 0)
  }

  /// The header that asks for the file only if it differs. Nil if it was edited here or came from another URL.
  static func condition(for file: OpenFile, from url: RequestURL) -> (name: String, value: String)? {
    guard let status = try? file.status() else { return nil }
    var buffer = [UInt8](repeating: 0, count: 4096)
    let count = fgetxattr(file.descriptor, attribute, &buffer, buffer.count)
    if count > 0 {
      guard let tag = try? JSONDecoder().decode(FreshnessTag.self, from: Data(buffer[..<count])),
        tag == FreshnessTag(url: url, status: status, etag: tag.etag)
      else { return nil }
      if let etag = tag.etag, !etag.utf8.contains(where: \.isControl) { return ("If-None-Match", etag) }
    }
    return HTTPDate.format(secondsSince1970: status.st_mtim.tv_sec).map { ("If-Modified-Since", $0) }
  }
}
