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

/// The options that bear on a response's body.
package struct BodyRules: Sendable {
  /// A redirect's body is not worth more reading than this, just to keep its connection.
  private static let redirectBodyLimit: Int = 64 << 10
  private let redirects: RedirectRule
  private let maxBodyBytes: Int?
  private let truncateBodyAt: Int?

  package init(_ options: TransferOptions) {
    redirects = RedirectRule(options)
    maxBodyBytes = options.maxBodyBytes.map { max(0, $0) }
    truncateBodyAt = options.truncateBodyAt.map { max(0, $0) }
  }

  package func plan(for request: TransportRequest, status: Int, headers: @autoclosure () -> HeaderFields)
    -> BodyPlan
  {
    let isRedirect = redirects.applies(to: status, headers: headers())
    guard !isRedirect && request.acceptedStatuses.contains(status) else {
      let errorLimit = min(truncateBodyAt ?? .max, maxBodyBytes ?? .max, TransportResponse.errorBodyLimit)
      return .dispensable(limit: isRedirect ? Self.redirectBodyLimit : errorLimit)
    }
    guard request.isDeliveredInMemory else {
      var plan = BodyPlan(limit: maxBodyBytes ?? .max)
      plan.isStreamed = true
      return plan
    }
    let limit = maxBodyBytes ?? Defaults.maxBodyBytesInMemory
    guard let truncateBodyAt, truncateBodyAt <= limit else {
      var plan = BodyPlan(limit: limit)
      plan.hasDefaultLimit = maxBodyBytes == nil
      return plan
    }
    var plan = BodyPlan(limit: truncateBodyAt)
    plan.truncates = true
    return plan
  }
}
