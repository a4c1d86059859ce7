import EndpointCore

/// The state of a hop that asks for an upgrade, from the moment that curl has connected.
final class Upgrading {
  /// Nil once the hop has ended.
  var socket: CurlSocket?

  // Until the 101.
  var unsent: ArraySlice<UInt8>

  var partialLine: [UInt8] = []
  var refusalFraming: BodyFraming?

  // After it.
  var earlyInput: [UInt8] = []
  var isHandedOver: Bool = false
  @exclusivity(unchecked) var pump: ChannelPump?
  /// Kept for a handler that is attached after the end.
  var ending: TransportError?

  /// When the handler's next timer is due, or a refusal's body has taken too long.
  @exclusivity(unchecked) var nextTime: Nanoseconds = .max

  init(socket: CurlSocket, request: [UInt8]) {
    self.socket = socket
    unsent = request[...]
  }
}
