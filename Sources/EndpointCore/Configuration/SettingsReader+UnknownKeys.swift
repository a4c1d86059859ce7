extension SettingsReader {
  /// Reports each key in these groups that nothing has asked for. Its value is not shown, as it may be a secret.
  ///
  /// The empty name stands for all keys.
  package mutating func rejectUnknownKeys(in groups: [String]) {
    let known = Set(knownKeys.map(\.foldedName))
    for entry in entries where !known.contains(entry.key) && !(prefix != nil && entry.isFromKubernetes) {
      guard let group = groups.first(where: { entry.belongs(to: $0.foldedName) }) else { continue }
      let members = knownKeys.filter { group.isEmpty || $0.hasPrefix(group + ".") }
      if entry.key == group.foldedName {
        // A variable of that very name may be the daemon's own.
        if prefix == nil && !entry.value.isBlank {
          report(entry, "it must hold keys, such as \(members.first ?? "")")
        }
        continue
      }
      let isPartOfURL = group == "proxy" && ["proxyhost", "proxyport"].contains(entry.key)
      let mistypedGroup = groups.first { other in
        group.isEmpty && !other.isEmpty
          && Self.isSlip(Array(entry.key.utf8)[...], of: Array(other.foldedName.utf8)[...])
      }
      let nearest =
        isPartOfURL
        ? group
        : mistypedGroup ?? members.min { Self.distance($0, entry.words) < Self.distance($1, entry.words) }
      report(
        entry,
        "there is no such setting." + (nearest.map { " The nearest is \(name(of: $0).printable)." } ?? ""))
    }
  }

  /// Reports a key that is two letters or fewer from a long one of ours. Ignored, it would drop a setting unnoticed.
  mutating func rejectSlips(outside groups: [String]) {
    let shortestKey = 12
    let known = Set(knownKeys.map(\.foldedName))
    for entry in entries
    where !known.contains(entry.key) && !groups.contains(where: { entry.belongs(to: $0.foldedName) }) {
      let meant = knownKeys.first { key in
        key.utf8.count >= shortestKey
          && Self.isSlip(Array(entry.key.utf8)[...], of: Array(key.foldedName.utf8)[...])
      }
      if let meant { report(entry, "there is no such setting. The nearest is \(name(of: meant).printable).") }
    }
  }

  private static func isSlip(_ given: ArraySlice<UInt8>, of key: ArraySlice<UInt8>, edits: Int = 2) -> Bool {
    let common = zip(given, key).prefix { $0 == $1 }.count { _ in true }
    let (given, key) = (given.dropFirst(common), key.dropFirst(common))
    if given.isEmpty || key.isEmpty { return max(given.count, key.count) <= edits }
    return edits > 0
      && [(1, 0), (0, 1), (1, 1)].contains {
        isSlip(given.dropFirst($0), of: key.dropFirst($1), edits: edits - 1)
      }
  }

  /// Lower is nearer. Pairs of letters are compared, so that a slip, an abbreviation and a missing word all count as near.
  private static func distance(_ key: String, _ words: [String]) -> Int {
    func pairs(_ text: String) -> [[UInt8]] { zip(text.utf8, text.utf8.dropFirst()).map { [$0, $1] } }
    let known = Set(pairs(key.foldedName))
    let given = Set(words.flatMap { pairs($0.foldedName) })
    let weightOfStrayPair = 10
    return weightOfStrayPair * given.subtracting(known).count + known.subtracting(given).count
  }
}

extension SettingsReader.Entry {
  fileprivate func belongs(to group: String) -> Bool {
    (0...min(words.count, 2)).contains { words.prefix($0).joined().foldedName == group }
  }

  /// A service called `api-proxy` gives every pod `API_PROXY_SERVICE_HOST`, `API_PROXY_PORT_80_TCP` and the like.
  fileprivate var isFromKubernetes: Bool {
    let text = (try? value.text()) ?? ""
    if ["tcp://", "udp://", "sctp://"].contains(where: text.hasPrefix) && words.contains("PORT") {
      return true
    }
    return zip(words, words.dropFirst()).contains { first, second in
      (first == "SERVICE" && (second == "HOST" || second == "PORT"))
        || (first == "PORT" && second.utf8.decimalValue != nil)
    }
  }
}
