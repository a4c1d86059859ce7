import Foundation

extension HeaderFields {
  private static var quotaPrefixes: [String] { ["X-RateLimit-", "X-Rate-Limit-", "RateLimit-"] }

  /// Many APIs name their quota's next reset in every response. It is a wait only if the quota is used up, or if
  /// the response `isLimited` and does not say what is left.
  package func requestedWait(isLimited: Bool, now: Date) -> Double? {
    retryAfter(now: now)
      ?? quotas.filter { $0.remaining.flatMap(Double.init).map { $0 < 1 } ?? isLimited }
      .compactMap { $0.reset.flatMap { seconds(until: $0, now: now) } }.max()
  }

  private var quotas: [(remaining: String?, reset: String?)] {
    let separate = Self.quotaPrefixes.map { prefix in
      (
        values(for: prefix + "Remaining").first,
        values(for: prefix + "Reset-After").first ?? values(for: prefix + "Reset").first
      )
    }
    // The IETF's drafts have `"name";r=0;t=30` for each quota, and earlier `remaining=0, reset=30` for the one.
    let joined = self["RateLimit"] ?? ""
    let items = joined.split(separator: ",").prefix(16).map { Self.parameters(in: $0, separator: ";") }
    let earlier = Self.parameters(in: joined[...], separator: ",")
    return separate + items.map { ($0["r"], $0["t"]) } + [(earlier["remaining"], earlier["reset"])]
  }

  private static func parameters(in text: Substring, separator: Character) -> [String: String] {
    let pairs = text.split(separator: separator).prefix(16).map { $0.split(separator: "=", maxSplits: 1) }
    return Dictionary(
      pairs.filter { $0.count == 2 }.map {
        (String($0[0]).trimmingPasteMarks.lowercased(), String($0[1]).trimmingPasteMarks)
      }
    ) { first, _ in first }
  }
}
