internal import CCurl

/// The TLS sessions of one pool, so that any of its handles can resume them. Only the loop uses it.
final class SessionShare {
  let share: UnsafeMutableRawPointer

  init?() {
    guard let share = curl_share_init() else { return nil }
    self.share = share
    guard ep_share_sessions(share) == CURLSHE_OK else { return nil }
  }

  deinit { curl_share_cleanup(share) }
}
