internal import CCurl
internal import CLinux
import EndpointCore
import Glibc

/// The linked libcurl as a whole. It is never cleaned up, because FoundationNetworking shares it.
package enum CurlLibrary {
  package static let version: CurlVersion = CurlVersion(
    number: curl_version_info(CURLVERSION_FIRST).pointee.version_num)

  package static let nghttp2Version: NGHTTP2Version = NGHTTP2Version(
    number: curl_version_info(CURLVERSION_FIRST).pointee.nghttp2_ver_num)

  private static let startupProblem: String? = {
    OpenSSL.skipCleanupAtExit()
    guard curl_global_init(Int(CURL_GLOBAL_DEFAULT)) == CURLE_OK else {
      return "libcurl failed to initialize"
    }
    if version.tracesFrames {
      // This adds lines only for handles that are verbose.
      let trace: (@convention(c) (UnsafePointer<CChar>) -> CURLcode)? = try? LoadedLibraries.function(
        "curl_global_trace")
      _ = trace?("http/2")
    }
    return version >= .oldestSupported
      ? nil
      : "libcurl \(CurlVersion.oldestSupported) or later is needed, and this is \(String(cString: curl_version()))"
  }()

  static func start() throws(TransportError) {
    if let startupProblem { throw TransportError(kind: .resources, message: startupProblem) }
  }

  /// Where this build of libcurl looks for the system's authorities.
  package static var defaultTrustPaths: (file: String?, folder: String?) {
    guard version.reportsTrustPaths else { return usualTrustPaths }
    guard (try? start()) != nil, let easy = curl_easy_init() else { return (nil, nil) }
    defer { curl_easy_cleanup(easy) }
    func path(_ info: CURLINFO) -> String? { ep_get_pointer(easy, info).map { String(cString: $0) } }
    let builtIn = (path(EP_INFO_CAINFO), path(EP_INFO_CAPATH))
    // SUSE's has neither, and leaves that to OpenSSL.
    return builtIn == (nil, nil) ? usualTrustPaths : builtIn
  }

  /// Where distributions keep their authorities: Debian and Ubuntu, Red Hat, newer Fedora, SUSE, and Alpine or Arch.
  private static var usualTrustPaths: (file: String?, folder: String?) {
    let bundles = [
      "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
    ]
    return (bundles.first { access($0, R_OK) == 0 }, "/etc/ssl/certs")
  }

  /// A multi handle whose wake-up socket pair children do not inherit.
  ///
  /// Curl does not say which descriptors those are. They are among the lowest free ones, and are the
  /// ones that fill up when the handle is woken.
  static func makeMulti() -> UnsafeMutableRawPointer? {
    let candidates = lowestFreeDescriptors(count: 16)
    guard let multi = curl_multi_init() else { return nil }
    if version.hasMultiQuickExit { _ = ep_multi_set_long(multi, EP_MULTI_QUICK_EXIT, 1) }
    let quiet = candidates.filter { fcntl($0, F_GETFD) == 0 && ep_queued_bytes($0) == 0 }
    curl_multi_wakeup(multi)
    for descriptor in quiet where ep_queued_bytes(descriptor) > 0 {
      _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC)
    }
    return multi
  }

  /// It holds two at a time, which the pool's lease covers. Hundreds of loops may be here at once.
  private static func lowestFreeDescriptors(count: Int) -> [Int32] {
    let first = socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
    guard first >= 0 else { return [] }
    defer { close(first) }
    var found = [first]
    while found.count < count, let last = found.last {
      let next = fcntl(first, F_DUPFD_CLOEXEC, last + 1)
      guard next >= 0 else { break }
      close(next)
      found.append(next)
    }
    return found
  }
}
