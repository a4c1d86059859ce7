import EndpointCore

/// The parameters of permessage-deflate, as the server answered them (RFC 7692 §7.1).
package struct CompressionTerms: Equatable {
  static let offer: String = "permessage-deflate; client_max_window_bits"
  static var isAvailable: Bool { Zlib.loaded != nil }

  private(set) var clientWindowBits: Int = 15
  /// Whether a message may refer to earlier ones, so that the inflater has to be kept.
  private(set) var serverKeepsContext: Bool = true

  /// Nil for another extension, and for a parameter that is unknown, repeated or out of range.
  package init?(answer: String) {
    let parts = Array(answer.lowercased().utf8).split(omittingEmptySubsequences: false) { $0 == ";" }.map(
      \.trimmingBlanks)
    guard parts.first?.elementsEqual("permessage-deflate".utf8) == true else { return nil }
    var seen: Set<String> = []
    for part in parts.dropFirst() where !part.isEmpty {
      let pair = part.split(maxSplits: 1, omittingEmptySubsequences: false) { $0 == "=" }.map {
        String(bytes: $0.trimmingBlanks)
      }
      guard let name = pair.first, seen.insert(name).inserted else { return nil }
      let bits = pair.dropFirst().first.flatMap { value in
        (8...15).first { [String($0), "\"\($0)\""].contains(value) }
      }
      switch (name, bits) {
      case ("server_no_context_takeover", _) where pair.count == 1: serverKeepsContext = false
      // Our messages never refer to earlier ones.
      case ("client_no_context_takeover", _) where pair.count == 1: break
      // The largest window reads any.
      case ("server_max_window_bits", .some): break
      case ("client_max_window_bits", let bits?): clientWindowBits = bits
      default: return nil
      }
    }
  }
}
