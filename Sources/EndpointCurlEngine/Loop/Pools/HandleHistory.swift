/// What a request did with its handle. Only after a plain history may another request have that handle.
///
/// Beside its options a handle has a `UrlState`, and `curl_easy_reset` leaves most of it. These parts of it
/// outlast a request and change what the next one does:
///
/// | Part | Set by | Effect |
/// |---|---|---|
/// | `refused_stream` | a second start | A later POST passes for refused, and is sent twice. |
/// | `retrycount` | a second start | The handle's sixth retry fails. |
/// | `disableexpect`, `expect100header` | an `Expect` header | The next request waits, or does not, for a 100. |
/// | `authhost`, `authproxy` | a 401 or 407 | What the server offered is remembered. |
/// | `rewindbeforesend` | a refused body | The next body is asked to rewind. |
/// | `tempwrite`, the pause bits | a failure | Bytes that were held back are still there. |
///
/// TLS sessions stay too, which is wanted: a handle never leaves its pool, and so keeps its trust and identity.
struct HandleHistory {
  var startCount: Int = 0
  var hasExpectHeader: Bool = false
  var wasToldToClose: Bool = false
  /// Whether the request ended with libcurl's own success, and nothing of it was left half done.
  var endedWell: Bool = false

  var isPlain: Bool { endedWell && startCount == 1 && !hasExpectHeader && !wasToldToClose }

  mutating func noteSuccess(status: Int, hadBody: Bool) {
    endedWell = status != 401 && status != 407 && !(hadBody && status >= 300)
  }
}
