internal import CCurl
import EndpointCore

/// A transport's cookies, in libcurl's jar. It needs no lock, as only the loop uses it.
final class CookieJar {
  let share: UnsafeMutableRawPointer
  /// libcurl gives access to a jar only through a handle. This one never makes a transfer.
  private let handle: UnsafeMutableRawPointer

  static func make() throws(TransportError) -> CookieJar {
    guard let jar = CookieJar() else { throw .invalidRequest("this libcurl has no cookie support") }
    return jar
  }

  private init?() {
    guard let share = curl_share_init() else { return nil }
    guard let handle = curl_easy_init() else {
      curl_share_cleanup(share)
      return nil
    }
    self.share = share
    self.handle = handle
    guard ep_share_cookies(share) == CURLSHE_OK, ep_set_pointer(handle, CURLOPT_SHARE, share) == CURLE_OK
    else { return nil }
  }

  deinit {
    curl_easy_cleanup(handle)
    curl_share_cleanup(share)
  }

  var cookies: [CurlTransport.Cookie] {
    guard let list = ep_get_list(handle, CURLINFO_COOKIELIST) else { return [] }
    defer { curl_slist_free_all(list) }
    return sequence(first: list, next: \.pointee.next).compactMap {
      CurlTransport.Cookie(line: String(cString: $0.pointee.data))
    }.filter { !$0.hasExpired }
  }

  func set(_ cookie: CurlTransport.Cookie) throws(TransportError) {
    _ = ep_set_string(handle, CURLOPT_COOKIELIST, cookie.line)
    // libcurl drops a cookie that it dislikes without a word.
    guard
      cookie.hasExpired
        || cookies.contains(where: {
          $0.name == cookie.name && $0.domain == cookie.domain && $0.value == cookie.value
        })
    else {
      throw .invalidRequest(
        "libcurl refused the cookie \(cookie): it is over 4 KB, or breaks the rules of its __Secure- or __Host- prefix"
      )
    }
  }

  func removeAll() { _ = ep_set_string(handle, CURLOPT_COOKIELIST, "ALL") }
}
