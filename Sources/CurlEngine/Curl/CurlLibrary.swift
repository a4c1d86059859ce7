internal import CCurl
internal import CLinux
import EndpointCore
import Glibc

/// The linked libcurl as a whole. It is never cleaned up, because FoundationNetworking shares it.
package enum CurlLibrary {
  /// The version as 0xMMmmpp.
  package static let version: UInt32 = curl_version_info(CURLVERSION_FIRST).pointee.version_num

  /// Before 8.0, a second request on a cleartext HTTP/2 connection fails in the framing layer.
  static var reusesCleartextHTTP2: Bool { version >= 0x08_0000 }

  private static let startupProblem: String? = {
    guard curl_global_init(Int(CURL_GLOBAL_DEFAULT)) == CURLE_OK else {
      return "libcurl failed to initialize"
    }
    return version >= 0x07_5700
      ? nil : "libcurl 7.87 or later is needed, and this is \(String(cString: curl_version()))"
  }()

  static func start() throws(TransportError) {
    if let startupProblem { throw TransportError(kind: .resources, message: startupProblem) }
  }

  /// Where this build of libcurl looks for the system's authorities.
  static var defaultTrustPaths: (file: String?, folder: String?) {
    guard (try? start()) != nil, let easy = curl_easy_init() else { return (nil, nil) }
    defer { curl_easy_cleanup(easy) }
    func path(_ info: CURLINFO) -> String? { ep_get_pointer(easy, info).map { String(cString: $0) } }
    return (path(CURLINFO_CAINFO), path(CURLINFO_CAPATH))
  }

  /// A multi handle whose wake-up socket pair children do not inherit.
  ///
  /// Curl does not say which descriptors those are. They are among the lowest free ones, and are the
  /// ones that fill up when the handle is woken.
  static func makeMulti() -> UnsafeMutableRawPointer? {
    let candidates = (0..<16).map { _ in socket(AF_UNIX, NetworkProbe.datagramType, 0) }.filter { $0 >= 0 }
    for descriptor in candidates { close(descriptor) }
    guard let multi = curl_multi_init() else { return nil }
    // CURLMOPT_QUICK_EXIT, from 8.20: without it, closing the pool waits for a lookup that hangs.
    if version >= 0x08_1400 { _ = ep_multi_set_long(multi, CURLMoption(21), 1) }
    let quiet = candidates.filter { fcntl($0, F_GETFD) == 0 && ep_queued_bytes($0) == 0 }
    curl_multi_wakeup(multi)
    for descriptor in quiet where ep_queued_bytes(descriptor) > 0 {
      _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC)
    }
    return multi
  }
}
