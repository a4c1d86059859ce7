import EndpointCore

/// Makes TLS's `close_notify`, which ends one direction (RFC 8446 §6.1). libcurl has no call for that.
///
/// Curl's own stream works only within a call to curl. So the session writes to memory for this one record.
struct ClosingAlert: Sendable {
  private typealias Object = OpenSSL.Object

  static let loaded: ClosingAlert? = OpenSSL.loaded.map(ClosingAlert.init)

  let openSSL: OpenSSL

  /// The bytes for the socket: the last session's alert, wrapped by those before it. Nil without a session.
  func make(through sessions: [OpenSSL.Object]) -> [UInt8]? {
    defer { openSSL.clearErrors() }
    guard let inner = sessions.last else { return nil }
    return sessions.dropLast().reversed().reduce(capture(inner) { _ = openSSL.shutDown(inner) }) {
      record, outer in
      record.flatMap { record in capture(outer) { _ = openSSL.write(outer, record, Int32(record.count)) } }
    }
  }

  private func capture(_ session: Object, _ work: () -> Void) -> [UInt8]? {
    guard let own = openSSL.outputStream(session), let memory = openSSL.newStream(openSSL.memoryMethod())
    else { return nil }
    _ = openSSL.retainStream(own)
    openSSL.setOutputStream(session, memory)
    defer { openSSL.setOutputStream(session, own) }
    work()
    let record = [UInt8](unsafeUninitializedCapacity: 20 << 10) { buffer, count in
      count = max(0, Int(openSSL.readStream(memory, buffer.baseAddress, Int32(buffer.count))))
    }
    return record.isEmpty ? nil : record
  }
}
