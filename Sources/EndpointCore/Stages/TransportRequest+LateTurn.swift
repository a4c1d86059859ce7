extension TransportRequest {
  /// Stops a request whose turn has come too late for its credential or its replica. The decorator that chose that sends it again.
  package func checkStillWanted(at now: Nanoseconds) throws(TransportError) {
    let isExpired = load.credentialExpiry <= now
    guard isExpired || load.recall?.isIssued == true else { return }
    var error = TransportError(
      kind: .resources,
      message:
        "the \(isExpired ? "credential expired" : "replica failed") while the request waited, so it gets another",
      requestWasSent: false)
    error.cause = isExpired ? .expiredCredential : .recalled
    throw error
  }
}
