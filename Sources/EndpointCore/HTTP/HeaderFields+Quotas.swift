import Foundation

extension HeaderFields {
  /// Many APIs name their quota's next reset in every response. It is a wait only if the quota is used up, or if
  /// the response `isLimited` and does not say what is left.
  package func requestedWait(isLimited: Bool, now: Date) -> Double? {
    retryAfter(now: now)
      ?? (separateQuotas + joinedQuotas).filter {
        $0.remaining.flatMap(Double.init).map { (0..<1).contains($0) } ?? isLimited
      }
      .compactMap { $0.reset.flatMap { seconds(until: $0, now: now) } }.max()
  }

  /// From pairs such as `X-RateLimit-Reset` and `X-RateLimit-Remaining`, whatever stands around those words.
  private var separateQuotas: [(remaining: String?, reset: String?)] {
    func items(_ name: String) -> [String] {
      (self[name] ?? "").split(separator: ",").prefix(16).map {
        String($0.prefix { $0 != ";" }).trimmingPasteMarks
      }
    }
    let names = lazy.map { $0.name.lowercased() }.filter {
      $0.foldedName.contains("ratelimit") && $0.contains("reset")
    }
    return names.prefix(16).filter { !contains(name: $0 + "-after") }.flatMap {
      name -> [(remaining: String?, reset: String?)] in
      let remaining = items(
        name.replacing("reset-after", with: "reset").replacing("reset", with: "remaining"))
      // A date has a comma too, so only several counts make a list.
      return remaining.count > 1
        ? zip(remaining, items(name)).map { ($0, $1) } : [(remaining.first, values(for: name).first)]
    }
  }

  /// The IETF's drafts have `"name";r=0;t=30` for each quota, and earlier `remaining=0, reset=30` for the one.
  private var joinedQuotas: [(remaining: String?, reset: String?)] {
    let joined = self["RateLimit"] ?? ""
    let items = joined.split(separator: ",").prefix(16).map { Self.parameters(in: $0, separator: ";") }
    let earlier = Self.parameters(in: joined[...], separator: ",")
    return items.map { ($0["r"], $0["t"]) } + [(earlier["remaining"], earlier["reset"])]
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
