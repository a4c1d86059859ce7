internal import CCurl
import EndpointCore

extension EasyHandle {
  func installCallbacks() throws(TransportError) {
    let contexts = [
      CURLOPT_PRIVATE, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA,
      CURLOPT_OPENSOCKETDATA, CURLOPT_PREREQDATA, CURLOPT_RESOLVER_START_DATA, CURLOPT_DEBUGDATA,
    ]
    for option in contexts { try set(option, pointer: Unmanaged.passUnretained(self).toOpaque()) }
    // A connection outlives the handle that opened it, so its closing is the pool's business.
    try set(CURLOPT_CLOSESOCKETDATA, pointer: Unmanaged.passUnretained(pool).toOpaque())
    try install(ConnectionPool.onCloseSocket, as: CURLOPT_CLOSESOCKETFUNCTION, with: ep_set_close_callback)
    try install(onHeader, as: CURLOPT_HEADERFUNCTION, with: ep_set_data_callback)
    try install(onWrite, as: CURLOPT_WRITEFUNCTION, with: ep_set_data_callback)
    try install(onRead, as: CURLOPT_READFUNCTION, with: ep_set_data_callback)
    try install(onSeek, as: CURLOPT_SEEKFUNCTION, with: ep_set_seek_callback)
    try install(onOpenSocket, as: CURLOPT_OPENSOCKETFUNCTION, with: ep_set_open_callback)
    try install(onReady, as: CURLOPT_PREREQFUNCTION, with: ep_set_prereq_callback)
    try install(onResolve, as: CURLOPT_RESOLVER_START_FUNCTION, with: ep_set_resolver_callback)
    try install(onTrace, as: CURLOPT_DEBUGFUNCTION, with: ep_set_debug_callback)
  }

  func installTLSCallback() throws(TransportError) {
    try set(CURLOPT_SSL_CTX_DATA, pointer: Unmanaged.passUnretained(self).toOpaque())
    try install(onTLSContext, as: CURLOPT_SSL_CTX_FUNCTION, with: ep_set_tls_callback)
  }

  private func install<Callback>(
    _ callback: Callback, as option: CURLoption,
    with setter: (UnsafeMutableRawPointer?, CURLoption, Callback?) -> CURLcode
  ) throws(TransportError) {
    try check(setter(raw, option, callback), option)
  }
}

private func transfer(_ context: UnsafeMutableRawPointer?) -> Transfer? {
  context.flatMap { Unmanaged<EasyHandle>.fromOpaque($0)._withUnsafeGuaranteedRef { $0.transfer } }
}

private func bytes(_ start: UnsafeMutablePointer<CChar>?, _ count: Int) -> UnsafeBufferPointer<UInt8> {
  UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : count).assumingMemoryBound(to: UInt8.self)
}

private let onHeader: curl_write_callback = { start, _, count, context in
  transfer(context)?.curlDidReceive(headerLine: bytes(start, count)) == true ? count : EP_WRITE_ERROR
}

private let onWrite: curl_write_callback = { start, _, count, context in
  transfer(context)?.curlDidReceive(body: bytes(start, count)) ?? EP_WRITE_ERROR
}

private let onRead: curl_write_callback = { start, size, count, context in
  transfer(context)?.curlWantsBody(UnsafeMutableRawBufferPointer(start: start, count: size * count))
    ?? EP_READ_ABORT
}

private let onSeek: curl_seek_callback = { context, offset, _ in
  offset == 0 && transfer(context)?.curlWantsRewind() == true ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL
}

private let onOpenSocket: curl_opensocket_callback = { context, _, address in
  address.flatMap { transfer(context)?.openSocket(to: $0) } ?? CURL_SOCKET_BAD
}

private let onTLSContext: curl_ssl_ctx_callback = { _, tlsContext, context in
  guard let tlsContext, transfer(context)?.curlWillShakeHands(with: tlsContext) == true else {
    return CURLE_ABORTED_BY_CALLBACK
  }
  return CURLE_OK
}

private let onReady: curl_prereq_callback = { context, peer, _, _, localPort in
  transfer(context)?.curlWillSend(to: peer, localPort: localPort) == true
    ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT
}

private let onResolve: curl_resolver_start_callback = { _, _, context in
  transfer(context)?.curlWillResolve() == true ? 0 : 1
}

private let onTrace: curl_debug_callback = { _, kind, start, count, context in
  if kind == CURLINFO_TEXT, let line = TraceLine(bytes(start, count)) {
    transfer(context)?.curlDidTrace(line)
  } else if kind == CURLINFO_HEADER_OUT {
    transfer(context)?.trace?.didSend(head: bytes(start, count))
  }
  return 0
}
