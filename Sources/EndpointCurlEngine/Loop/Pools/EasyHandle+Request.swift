internal import CCurl
import EndpointCore
import Foundation

/// The per-request options that a handle has now. Curl does not copy lists, so they live here.
struct RequestConfiguration {
  fileprivate var isPlainGet: Bool = true
  fileprivate var isTracing: Bool = false
  fileprivate var opensNewConnection: Bool = false
  fileprivate var hasExactTarget: Bool = false
  fileprivate var decompresses: Bool = false
  fileprivate var connectsSlowly: Bool = false
  fileprivate var buffers: BufferSizes = .standard
  fileprivate(set) var mayPause: Bool = false
  fileprivate var ignoresLength: Bool = false
  fileprivate var headers: HeaderFields?
  fileprivate let headerList: HeaderList = HeaderList()
  /// Set if only the bytes need to change for another small body.
  fileprivate var methodOfSmallBody: RequestMethod?
  fileprivate var addressList: StringList?
  fileprivate var connectTargetList: StringList?
}

/// Bulk moves in fewer system calls with larger buffers than curl's.
private struct BufferSizes: Equatable {
  static let standard: BufferSizes = BufferSizes(receiving: 16 << 10, sending: 64 << 10)
  static let streaming: BufferSizes = BufferSizes(receiving: 60 << 10, sending: 256 << 10)
  /// Many of these run at once, and each allocates its buffer. One of 256 KiB was slower than curl's own.
  static let uploadingData: BufferSizes = BufferSizes(receiving: 16 << 10, sending: 120 << 10)

  let receiving: Int
  let sending: Int
}

extension EasyHandle {
  func prepare(for transfer: Transfer) throws(TransportError) {
    history = HandleHistory()
    try setURL(of: transfer)
    try setExactTarget(of: transfer.request.url)
    if configured.isTracing { try set(CURLOPT_VERBOSE, 0) }
    configured.isTracing = false
    // A transfer that had to share after all has no connection to its name.
    if configured.opensNewConnection
      != (transfer.history.needsNewConnection && transfer.slot?.hasOwnConnection == true)
    {
      configured.opensNewConnection.toggle()
      try set(CURLOPT_FRESH_CONNECT, configured.opensNewConnection ? 1 : 0)
    }
    let isPlainGet = transfer.request.method == .get && transfer.sending.body == nil
    if !isPlainGet || !configured.isPlainGet {
      try setMethod(transfer.request.method, body: transfer.sending.body)
      configured.headers = nil
    }
    configured.isPlainGet = isPlainGet
    let headers = transfer.takeOutgoingHeaders()
    if configured.headers != headers
      || configured.decompresses != transfer.settings.decompresses
    {
      configured.decompresses = transfer.settings.decompresses
      try listHeaders(headers, body: transfer.sending.body)
      configured.headers = headers
      history.hasExpectHeader = headers.contains(name: "Expect")
    }

    // Our timers decide. Curl's default of 300 s is moved only if it is in their way, as that costs a timer.
    if !configured.connectsSlowly && transfer.clock.limits.connectionTotal > 290 * .second {
      configured.connectsSlowly = true
      try set(CURLOPT_CONNECTTIMEOUT_MS, Int(Int32.max))
    }
    if transfer.resolving.hasAddresses
      || configured.addressList != nil
    {
      try setAddresses(of: transfer)
    }
    try setConnectTarget(transfer.settings.connectTo)
    configured.mayPause = transfer.mayPause
    try setBuffers(
      pool.route.isUpgrade
        ? .standard
        : configured.mayPause ? .streaming : transfer.sending.isProduced ? .uploadingData : .standard)
  }

  private func setBuffers(_ sizes: BufferSizes) throws(TransportError) {
    guard configured.buffers != sizes else { return }
    configured.buffers = sizes
    try set(CURLOPT_BUFFERSIZE, sizes.receiving)
    try set(CURLOPT_UPLOAD_BUFFERSIZE, sizes.sending)
  }

  /// Makes the handle match an idle connection, which its removal then closes.
  func prepareToCloseConnection(of choice: RouteChoice) throws(TransportError) {
    try set(CURLOPT_URL, choice.urlPrefix + "/")
    try setConnectTarget(choice.settings.connectTo)
    closeConnectionOnRemoval()
  }

  private func setConnectTarget(_ target: TransferSettings.ConnectTarget?) throws(TransportError) {
    if configured.connectTargetList == nil, let connectTarget = target {
      configured.connectTargetList = try StringList([connectTarget.curlRule])
      try set(CURLOPT_CONNECT_TO, pointer: configured.connectTargetList?.head)
    }
  }

  /// Curl would end an HTTP/2 transfer at its `Content-Length`: ahead of the trailers, and with the upload cut off.
  func setReadsToEndOfStream(_ isHTTP2: Bool) throws(TransportError) {
    guard configured.ignoresLength != isHTTP2 else { return }
    try set(CURLOPT_IGNORE_CONTENT_LENGTH, isHTTP2 ? 1 : 0)
    configured.ignoresLength = isHTTP2
  }

  /// Not from the start, or curl would trace each TLS record for as long as a new connection lasts.
  func startTracing() { configured.isTracing = (try? set(CURLOPT_VERBOSE, 1)) != nil }

  /// Joins the URL on the stack. Its parts hold no NUL, as `RequestURL` refuses one.
  private func setURL(of transfer: Transfer) throws(TransportError) {
    let (prefix, path, query) = (
      transfer.choice?.urlPrefix ?? "", transfer.request.url.path, transfer.request.url.query
    )
    let size = prefix.utf8.count + path.utf8.count + (query?.utf8.count ?? 0) + 2
    let code = withUnsafeTemporaryAllocation(of: UInt8.self, capacity: size) { buffer in
      var end = 0
      func append(_ text: String) { end = text.withBytes { buffer[end...].initialize(fromContentsOf: $0) } }
      append(prefix)
      append(path)
      if let query {
        append("?")
        append(query)
      }
      append("\0")
      return ep_set_pointer(raw, CURLOPT_URL, buffer.baseAddress)
    }
    try check(code, CURLOPT_URL)
  }

  private func setExactTarget(of url: RequestURL) throws(TransportError) {
    let isAtRisk = url.mayBeRewrittenByCurl
    guard isAtRisk || configured.hasExactTarget else { return }
    configured.hasExactTarget = isAtRisk
    // A proxy that forwards, rather than tunnels, is given the whole URL.
    let isForwarded = !url.origin.isSecure && pool.route.proxy?.speaksHTTP == true
    try set(
      CURLOPT_REQUEST_TARGET, isAtRisk ? (isForwarded ? url.origin.description : "") + url.target : nil)
  }

  private func setMethod(_ method: RequestMethod, body: OutgoingBody?) throws(TransportError) {
    if case .small(let data) = body, configured.methodOfSmallBody == method { return try setBody(data) }
    configured.methodOfSmallBody = nil
    try set(CURLOPT_POSTFIELDS, pointer: nil)
    try set(CURLOPT_UPLOAD, 0)
    try set(CURLOPT_HTTPGET, 1)
    // These methods announce even an empty body, or some servers answer 411.
    switch body ?? ([.post, .put, .patch].contains(method) ? .small(Data()) : nil) {
    case .small(let data)?:
      try setBody(data)
      configured.methodOfSmallBody = method
    case let source?:
      try set(CURLOPT_UPLOAD, 1)
      try check(ep_set_offset(raw, CURLOPT_INFILESIZE_LARGE, source.length ?? -1), CURLOPT_INFILESIZE_LARGE)
    case nil:
      if method == .head { try set(CURLOPT_NOBODY, 1) }
    }
    try set(CURLOPT_CUSTOMREQUEST, method == .head ? nil : method.rawValue)
  }

  private func setBody(_ data: Data) throws(TransportError) {
    try check(ep_set_offset(raw, CURLOPT_POSTFIELDSIZE_LARGE, Int64(data.count)), CURLOPT_POSTFIELDSIZE_LARGE)
    let bytes = data.isEmpty ? Data([0]) : data
    try check(
      bytes.withUnsafeBytes { ep_set_pointer(raw, CURLOPT_COPYPOSTFIELDS, $0.baseAddress) },
      CURLOPT_COPYPOSTFIELDS)
  }

  private func listHeaders(_ headers: HeaderFields, body: OutgoingBody?) throws(TransportError) {
    let (list, fields) = (configured.headerList, headers.fields)
    // The handle may hold the old list, and is not used again after an error.
    list.reset(for: fields)
    for field in fields {
      // Curl frames the body. A header that disagreed would desynchronise the connection.
      if field.name.equalsIgnoringCase("Content-Length") {
        guard let stated = Array(field.value.utf8).trimmingBlanks.decimalValue,
          stated == (body == nil ? 0 : body?.length)
        else {
          throw .invalidRequest(
            "the Content-Length header is not the body's length. Leave it out, or give the stream a length.")
        }
      } else if field.name.equalsIgnoringCase("Transfer-Encoding") {
        guard field.value.equalsIgnoringCase("chunked") else {
          throw .invalidRequest("Transfer-Encoding cannot be set")
        }
      } else {
        list.append(field.name, field.value)
      }
    }
    // As a plain header, it leaves the body to the decoding stage.
    if configured.decompresses && !headers.contains(name: "Accept-Encoding")
      && !ContentCoding.accepted.isEmpty
    {
      list.append("Accept-Encoding", ContentCoding.accepted)
    }
    // Curl would claim a form, and wait a second for a 100 that many servers never send.
    if !configured.isPlainGet && !headers.contains(name: "Content-Type") { list.append("Content-Type", nil) }
    if !configured.isPlainGet && !headers.contains(name: "Expect") { list.append("Expect", nil) }
    try set(CURLOPT_HTTPHEADER, pointer: list.head)
  }

  /// Puts addresses into the pool's DNS cache. With the `+` they expire like any other entry.
  private func setAddresses(of transfer: Transfer) throws(TransportError) {
    func entry(_ target: Destination?, _ addresses: [IPAddress]?) -> String? {
      guard let target, let addresses else { return nil }
      return "+\(target.host):\(target.port):" + addresses.map(\.bracketed).joined(separator: ",")
    }
    let lines = [
      entry(transfer.choice?.socksTarget, transfer.resolving.socksTargetAddresses),
      entry(transfer.choice?.destination, transfer.resolving.addresses),
    ].compactMap { $0 }
    configured.addressList = lines.isEmpty ? nil : try StringList(lines)
    try set(CURLOPT_RESOLVE, pointer: configured.addressList?.head)
  }
}

extension RequestURL {
  /// Curl may rewrite the escapes in a path, or drop the `?` of an empty query. Either would break a signature.
  var mayBeRewrittenByCurl: Bool {
    query?.isEmpty == true || path.withBytes { $0.contains(UInt8(ascii: "%")) }
  }
}
