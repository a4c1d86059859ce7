/// What the stages and decorators may ask of the engine.
package protocol EngineFacts: Sendable {
  /// It blocks.
  func lookUp(_ host: String, family: ConnectionOptions.Family) throws(TransportError) -> [IPAddress]
  /// Whether the environment names a proxy for the origin.
  func hasEnvironmentProxy(for origin: Origin) -> Bool
  /// What the jar would send, as `name=value`.
  func cookiePairs(for url: RequestURL) -> [String]
}
