import EndpointCore

/// Makes TLS's `close_notify`, which ends one direction (RFC 8446 §6.1). libcurl has no call for that.
///
/// Curl's own stream works only within a call to curl. So the session writes to memory for this one record.
struct ClosingAlert: Sendable {
  private typealias Object = OpenSSL.Object

  static let loaded: ClosingAlert? = OpenSSL.loaded == nil ? nil : try? ClosingAlert()

  private let shutDown: @convention(c) (_ session: Object) -> Int32
  private let write: @convention(c) (_ session: Object, UnsafeRawPointer?, Int32) -> Int32
  private let outputStream: @convention(c) (_ session: Object) -> Object?
  /// It takes one reference to the new stream, and releases the old.
  private let setOutputStream: @convention(c) (_ session: Object, _ stream: Object) -> Void
  private let retainStream: @convention(c) (Object) -> Int32
  private let memoryMethod: @convention(c) () -> Object
  private let newStream: @convention(c) (_ method: Object) -> Object?
  private let readStream: @convention(c) (Object, UnsafeMutableRawPointer?, Int32) -> Int32

  private init() throws(LoadedLibraries.MissingFunction) {
    shutDown = try LoadedLibraries.function("SSL_shutdown")
    write = try LoadedLibraries.function("SSL_write")
    outputStream = try LoadedLibraries.function("SSL_get_wbio")
    setOutputStream = try LoadedLibraries.function("SSL_set0_wbio")
    retainStream = try LoadedLibraries.function("BIO_up_ref")
    memoryMethod = try LoadedLibraries.function("BIO_s_mem")
    newStream = try LoadedLibraries.function("BIO_new")
    readStream = try LoadedLibraries.function("BIO_read")
  }

  /// The bytes for the socket: the last session's alert, wrapped by those before it. Nil without a session.
  func make(through sessions: [OpenSSL.Object]) -> [UInt8]? {
    defer { OpenSSL.loaded?.clearErrors() }
    guard let inner = sessions.last else { return nil }
    return sessions.dropLast().reversed().reduce(capture(inner) { _ = shutDown(inner) }) { record, outer in
      record.flatMap { record in capture(outer) { _ = write(outer, record, Int32(record.count)) } }
    }
  }

  private func capture(_ session: Object, _ work: () -> Void) -> [UInt8]? {
    guard let own = outputStream(session), let memory = newStream(memoryMethod()) else { return nil }
    _ = retainStream(own)
    setOutputStream(session, memory)
    defer { setOutputStream(session, own) }
    work()
    let record = [UInt8](unsafeUninitializedCapacity: 20 << 10) { buffer, count in
      count = max(0, Int(readStream(memory, buffer.baseAddress, Int32(buffer.count))))
    }
    return record.isEmpty ? nil : record
  }
}
