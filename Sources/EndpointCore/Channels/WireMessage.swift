import Foundation

/// A whole WebSocket message as it is on the wire, before masking, or a chunk of another upgraded connection.
///
/// One type serves both, as generic queues are not specialized for another module, and took three times as long.
package struct WireMessage: Sendable, Equatable {
  package var isText: Bool
  package var isCompressed: Bool
  package var payload: Data

  package init(isText: Bool, isCompressed: Bool = false, payload: Data) {
    (self.isText, self.isCompressed, self.payload) = (isText, isCompressed, payload)
  }

  /// What it counts for in a queue. Empty messages take memory too.
  var weight: Int { payload.count + 64 }
}
