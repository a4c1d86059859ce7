import EndpointCore

/// What the credential store needs of a transfer.
protocol CredentialWaiter: AnyObject {
  var credentialWait: CredentialWait { get set }
  /// Waiters go on in this order.
  var startTime: Nanoseconds { get }
  /// The files that it waited for have been looked at.
  func dispatch()
  func warn(_ message: String)
}

/// One request's wait for TLS files to be looked at.
struct CredentialWait {
  private var awaited: WatchedTLSFiles?
  /// A check that the request waited for is fresh for it, however long the disk took.
  private var checked: [WatchedTLSFiles] = []

  func checkedFiles(of source: TLSFileSnapshot.Source) -> WatchedTLSFiles? {
    checked.first { $0.reader.source == source }
  }

  mutating func begin(for files: WatchedTLSFiles) { awaited = files }

  mutating func finish() { if let files = awaited.take() { checked.append(files) } }

  /// Returns the files that it was waiting for, if any.
  mutating func cancel() -> WatchedTLSFiles? { awaited.take() }
}
