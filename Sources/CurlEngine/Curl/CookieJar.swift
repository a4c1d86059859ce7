internal import CCurl

/// A transport's cookies, in libcurl's jar. It needs no lock, as only the loop uses it.
final class CookieJar {
  let share: UnsafeMutableRawPointer

  init?() {
    guard let share = curl_share_init() else { return nil }
    self.share = share
    guard ep_share_cookies(share) == CURLSHE_OK else { return nil }
  }

  deinit { curl_share_cleanup(share) }
}
