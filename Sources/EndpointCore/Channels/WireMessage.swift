import Foundation

/// A whole message as it is on the wire, before masking.
package struct WireMessage: QueuedItem, Sendable, Equatable {
  package var isText: Bool
  package var isCompressed: Bool
  package var payload: Data

  package init(isText: Bool, isCompressed: Bool = false, payload: Data) {
    (self.isText, self.isCompressed, self.payload) = (isText, isCompressed, payload)
  }

  package var byteCount: Int { payload.count }
}
