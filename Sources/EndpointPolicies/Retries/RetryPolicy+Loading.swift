import EndpointCore

extension RetryPolicy: Decodable {
  /// Reads a policy from environment variables, such as `API_RETRY_MAX_ATTEMPTS=5` under the prefix `API_`.
  ///
  /// - Parameters:
  ///   - environment: The variables.
  ///   - prefix: What stands before `RETRY_`. It may also include that word.
  ///   - defaults: Supplies what is not set.
  /// - Throws: A `ConfigurationError` that names each variable at fault.
  public init(environment: [String: String], prefix: String, defaults: RetryPolicy = RetryPolicy()) throws {
    var reader = SettingsReader(environment: environment, prefix: prefix)
    self = reader.retryPolicy(defaults: defaults)
    try reader.check()
  }

  /// Reads a policy such as `{"maxAttempts": 5, "maxDelay": "10s"}`, by the rules of the variables.
  public init(from decoder: any Decoder) throws {
    self = try SettingsReader.decode(from: decoder, groups: ["budget", "circuitBreaker"]) {
      $0.retryPolicy(in: "", defaults: RetryPolicy())
    }
  }
}

extension SettingsReader {
  /// The policy among the variables, as ``RetryPolicy/init(environment:prefix:defaults:)`` reads it.
  public mutating func retryPolicy(defaults: RetryPolicy = RetryPolicy()) -> RetryPolicy {
    let isInPrefix = prefix?.split(separator: "_").last?.lowercased() == "retry"
    return retryPolicy(in: isInPrefix ? "" : "retry", defaults: defaults)
  }

  fileprivate mutating func retryPolicy(in group: String, defaults: RetryPolicy) -> RetryPolicy {
    let start = group.isEmpty ? "" : group + "."
    var policy = defaults
    policy.maxAttempts = read(start + "maxAttempts", Self.positiveCount) ?? policy.maxAttempts
    policy.initialDelay = duration(start + "initialDelay") ?? policy.initialDelay
    policy.maxDelay = duration(start + "maxDelay") ?? policy.maxDelay
    policy.statusCodes = read(start + "statusCodes", Self.statusCodes) ?? policy.statusCodes
    policy.budget.burst = read(start + "budget.burst") { try $0.count() } ?? policy.budget.burst
    policy.budget.ratio =
      read(start + "budget.ratio") { try Quantity.number($0.text()).value } ?? policy.budget.ratio
    policy.repeatsAfterRateLimit = flag(start + "repeatsAfterRateLimit") ?? policy.repeatsAfterRateLimit
    let isOn = flag(start + "circuitBreaker")
    let threshold = read(start + "circuitBreaker.failureThreshold", Self.positiveCount)
    let cooldown = duration(start + "circuitBreaker.cooldown")
    var breaker = policy.circuitBreaker ?? RetryPolicy.CircuitBreaker()
    breaker.failureThreshold = threshold ?? breaker.failureThreshold
    breaker.cooldown = cooldown ?? breaker.cooldown
    policy.circuitBreaker =
      isOn ?? (policy.circuitBreaker != nil || threshold != nil || cooldown != nil) ? breaker : nil
    rejectUnknownKeys(in: [group])
    return policy
  }

  private static func positiveCount(_ value: SettingValue) throws -> Int {
    let count = try value.count()
    guard count > 0 else { throw UnusableValue("it must be at least 1") }
    return count
  }

  /// Such as `429, 502-504`, `5xx` or `none`.
  private static func statusCodes(_ value: SettingValue) throws -> Set<Int> {
    var codes: Set<Int> = []
    for item in try value.items().map({ $0.lowercased() }) where item != "none" {
      let ends =
        item.hasSuffix("xx")
        ? [item.dropLast(2) + "00", item.dropLast(2) + "99"]
        : item.split(separator: "-", omittingEmptySubsequences: false)
      guard ends.count <= 2, let first = ends.first.flatMap({ Int($0) }),
        let last = ends.last.flatMap({ Int($0) }),
        100 <= first, first <= last, last <= 999
      else { throw UnusableValue("\(Quantity.quoted(item)) is not a status such as 503, 502-504 or 5xx") }
      codes.formUnion(first...last)
    }
    return codes
  }
}
