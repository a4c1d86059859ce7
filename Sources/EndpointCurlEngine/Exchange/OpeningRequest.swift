import EndpointCore
import Foundation

/// The HTTP/1.1 request that asks for an upgrade. libcurl only connects, so the text is ours.
enum OpeningRequest {
  /// The request must have been validated.
  static func head(of request: TransportRequest) -> [UInt8] {
    var lines = ["\(request.method.rawValue) \(request.url.target) HTTP/1.1"]
    lines.append("Host: " + (request.headers["Host"] ?? host(of: request.origin)))
    if request.headers["User-Agent"] == nil { lines.append("User-Agent: " + Defaults.userAgent) }
    for field in request.headers where !["host", "content-length"].contains(field.name.lowercased()) {
      lines.append(field.name + ": " + field.value)
    }
    // These methods announce even an empty body, or some servers answer 411.
    if request.body != nil || [.post, .put, .patch].contains(request.method) {
      lines.append("Content-Length: \(request.body?.data?.count ?? 0)")
    }
    return Array((lines + ["", ""]).joined(separator: "\r\n").utf8)
  }

  /// An IPv6 zone means nothing to the server (RFC 6874 §4).
  private static func host(of origin: Origin) -> String {
    var authority = origin.authority
    if let zone = authority.firstIndex(of: "%"), let end = authority.firstIndex(of: "]") {
      authority.removeSubrange(zone..<end)
    }
    return authority
  }
}
