/// What is to become of a response's body, decided from its head.
package struct BodyPlan: Equatable, Sendable {
  package var isStreamed: Bool = false
  /// The most bytes to take.
  package var limit: Int
  /// Whether the body is cut at the limit. Otherwise passing it is an error.
  package var truncates: Bool = false
  /// Whether the response stands without its body, as an error status or a redirect does.
  package var isDispensable: Bool = false
  /// The limit as the user knows it, which counts decoded bytes.
  package let statedLimit: Int
  /// A limit that the user set holds for a stream too, so streaming is no way around that one.
  var hasDefaultLimit: Bool = false

  /// How much of an error's body is kept.
  package static var errorBodyLimit: Int { 1 << 20 }

  init(limit: Int) {
    self.limit = limit
    statedLimit = limit
  }

  /// For the body of an error status or a redirect.
  static func dispensable(limit: Int) -> BodyPlan {
    var plan = BodyPlan(limit: limit)
    plan.truncates = true
    plan.isDispensable = true
    return plan
  }

  /// The plan for the compressed bytes of a body that has this plan once it is decoded.
  package var beforeDecoding: BodyPlan {
    var plan = self
    // Bytes that do not compress grow a little.
    plan.limit =
      isStreamed ? .max : Int(clamping: Int64(limit).advanced(saturating: Int64(limit / 64 + 256 << 10)))
    // Only the decoder can tell when it has enough, so it reads along.
    if truncates && !isDispensable { plan.isStreamed = true }
    return plan
  }

  package var tooLarge: TransportError { .bodyTooLarge(limit: statedLimit, isDefault: hasDefaultLimit) }
}
