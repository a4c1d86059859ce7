/// What the stages and decorators may ask of the engine.
package protocol EngineFacts: Sendable {
  /// It blocks.
  func lookUp(_ host: String, family: ConnectionOptions.Family) throws(TransportError) -> [IPAddress]
  func environmentProxy(for origin: Origin) -> ProxyServer?
  /// What the jar would send, as `name=value`.
  func cookiePairs(for request: TransportRequest) -> [String]
}
