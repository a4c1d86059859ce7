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
      let errorLimit = min(truncateBodyAt ?? .max, maxBodyBytes ?? .max, BodyPlan.errorBodyLimit)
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
