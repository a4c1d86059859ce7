internal import CCurl
import EndpointCore

/// A curl easy handle that belongs to one pool. The route's options are set once, and a request's each time.
final class EasyHandle: CurlHandle {
  let raw: UnsafeMutableRawPointer
  unowned let pool: ConnectionPool
  @exclusivity(unchecked) var transfer: Transfer?
  @exclusivity(unchecked) var poolIndex: Int = 0
  /// What the last request left set, so that the next one sets only what differs.
  @exclusivity(unchecked) var configured: RequestConfiguration = RequestConfiguration()
  @exclusivity(unchecked) var history: HandleHistory = HandleHistory()
  private let errorBuffer: UnsafeMutablePointer<CChar>
  /// The handle refers to it until it is cleaned up.
  private let sessions: SessionShare?

  init(pool: ConnectionPool) throws(TransportError) {
    guard let raw = curl_easy_init() else {
      throw TransportError(kind: .resources, message: "libcurl is out of memory")
    }
    self.raw = raw
    self.pool = pool
    sessions = pool.sessions
    errorBuffer = .allocate(capacity: Int(CURL_ERROR_SIZE))
    errorBuffer.initialize(repeating: 0, count: Int(CURL_ERROR_SIZE))
    try set(CURLOPT_ERRORBUFFER, pointer: errorBuffer)
    try installCallbacks()
    try apply(pool.route, credentials: pool.credentials)
    if let sessions { try set(CURLOPT_SHARE, pointer: sessions.share) }
  }

  deinit {
    curl_easy_cleanup(raw)
    errorBuffer.deallocate()
  }

  static func owner(of raw: UnsafeMutableRawPointer?) -> EasyHandle? {
    ep_get_pointer(raw, CURLINFO_PRIVATE).map { Unmanaged<EasyHandle>.fromOpaque($0).takeUnretainedValue() }
  }

  var hasErrorText: Bool { errorBuffer.pointee != 0 }

  func errorText(for code: CURLcode) -> String {
    String(cString: hasErrorText ? UnsafePointer(errorBuffer) : curl_easy_strerror(code))
      .printable
  }

  func info(_ info: CURLINFO) -> Int { ep_get_long(raw, info) }

  /// How much of the request's body curl has passed on.
  var uploadedSize: Int64 { ep_get_uploaded_size(raw) }

  func closeConnectionOnRemoval() {
    history.wasToldToClose = true
    try? set(CURLOPT_FORBID_REUSE, 1)
  }
}

/// A `curl_slist` that frees itself.
final class StringList {
  @exclusivity(unchecked) private(set) var head: UnsafeMutablePointer<curl_slist>?

  init(_ lines: [String]) throws(TransportError) {
    // Appending walks the list, so it is built from the end.
    for line in lines.reversed() {
      guard let node = curl_slist_append(nil, line) else {
        throw TransportError(kind: .resources, message: "libcurl is out of memory")
      }
      (node.pointee.next, head) = (head, node)
    }
  }

  deinit { curl_slist_free_all(head) }
}
