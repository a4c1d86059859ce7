extension SettingsReader {
  /// Reads a decoder's keys by the same rules as variables, and throws all faults as one `DecodingError`.
  ///
  /// `groups` names the keys that hold further keys.
  package static func decode<Value>(
    from decoder: any Decoder, groups: [String], _ read: (inout SettingsReader) -> Value
  ) throws -> Value {
    guard case .table(let table) = try SettingValue(from: decoder) else {
      throw DecodingError.typeMismatch(
        Value.self,
        DecodingError.Context(
          codingPath: decoder.codingPath, debugDescription: "the settings must be an object"))
    }
    var reader = SettingsReader(entries: entries(in: table, under: [], groups: Set(groups.map(\.foldedName))))
    let value = read(&reader)
    do {
      try ConfigurationError.check(reader.problems)
    } catch {
      throw DecodingError.dataCorrupted(
        DecodingError.Context(
          codingPath: decoder.codingPath, debugDescription: error.description, underlyingError: error))
    }
    return value
  }

  private static func entries(in table: [String: SettingValue], under path: [String], groups: Set<String>)
    -> [Entry]
  {
    table.sorted { $0.key < $1.key }.flatMap { key, value -> [Entry] in
      let words = (path + [key]).flatMap { $0.split { "._-".contains($0) }.map(String.init) }
      let entry = Entry(name: (path + [key]).joined(separator: "."), words: words, value: value)
      guard case .table(let inner) = value, groups.contains(entry.key) else { return [entry] }
      return entries(in: inner, under: path + [key], groups: groups)
    }
  }
}
