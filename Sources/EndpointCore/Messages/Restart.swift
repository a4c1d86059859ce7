/// Lets a hook send a hop back to its decorator, which then starts the request again, with another token or replica.
package struct Restart: Sendable {
  private let owner: ObjectIdentifier
  /// Nil if the request may be repeated whatever has been sent.
  private let sentCount: Int32?

  package init(by owner: AnyObject, of request: TransportRequest, in transport: TransportContext) {
    self.owner = ObjectIdentifier(owner)
    let isSafe = request.isSafeToRepeat(in: transport) && request.body?.isOneShot != true
    sentCount = isSafe ? nil : Int32(clamping: request.progress?.sentCount ?? 0)
  }

  /// Throws, unless starting again could repeat what a server has acted on.
  package func demand(of hop: TransportRequest, because reason: String) throws(TransportError) {
    if let sentCount, hop.isRedirected || hop.progress?.sentCount != Int(sentCount) {
      return
    }
    var error = TransportError(
      kind: .resources, message: "\(reason), so the request starts again", requestWasSent: false)
    error.cause = .restart(by: owner)
    throw error
  }

  package func isDemanded(by error: TransportError) -> Bool { error.cause == .restart(by: owner) }
}
