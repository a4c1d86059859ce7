/// A value from an environment variable or a decoder, before it is known what it sets.
package enum SettingValue: Equatable {
  case text(String)
  case list([SettingValue])
  case table([String: SettingValue])
  case null

  var isBlank: Bool { if case .text(let text) = self { text.unquoted.isEmpty } else { self == .null } }

  /// As it was given, which a secret needs.
  func exactText() throws(UnusableValue) -> String {
    guard case .text(let text) = self else { throw UnusableValue("it must be a single value") }
    return text
  }

  package func text() throws(UnusableValue) -> String { try exactText().unquoted }

  /// The items of a list, or of text with commas, semicolons, blanks or any of `separators` between them.
  package func items(separators: String = "") throws(UnusableValue) -> [String] {
    guard case .list(let values) = self else {
      return try text().split { $0.isWhitespace || ",;\(separators)".contains($0) }.map {
        String($0).unquoted
      }
    }
    return try values.map { value throws(UnusableValue) in try value.text() }
  }

  func duration() throws(UnusableValue) -> Duration { try Quantity.duration(try text()) }

  func byteCount() throws(UnusableValue) -> Int { try Quantity.byteCount(try text()) }

  package func count() throws(UnusableValue) -> Int {
    guard let count = try Quantity.number(try text()).whole else {
      throw UnusableValue("\(Quantity.quoted(try text())) is not a whole number that fits")
    }
    return count
  }

  func flag() throws(UnusableValue) -> Bool {
    let text = try text()
    if ["true", "t", "yes", "y", "on", "1", "enabled"].contains(text.lowercased()) { return true }
    if ["false", "f", "no", "n", "off", "0", "disabled"].contains(text.lowercased()) { return false }
    throw UnusableValue("\(Quantity.quoted(text)) is neither true nor false")
  }

  /// The first name of each choice is the one that a message lists.
  func choice<Value>(_ choices: [(names: [String], value: Value)]) throws(UnusableValue) -> Value {
    let text = try text()
    let folded = text.foldedName
    guard let choice = choices.first(where: { $0.names.contains { $0.foldedName == folded } }) else {
      throw UnusableValue(
        "\(Quantity.quoted(text)) is not one of: \(choices.map { $0.names[0] }.joined(separator: ", "))")
    }
    return choice.value
  }
}

extension SettingValue: Decodable {
  /// No setting lies deeper, so what does is not looked at.
  private static let maxDepth: Int = 6

  package init(from decoder: any Decoder) throws {
    try self.init(from: decoder, depth: 0)
  }

  private init(from decoder: any Decoder, depth: Int) throws {
    if let object = try? decoder.container(keyedBy: AnyKey.self) {
      var table: [String: SettingValue] = [:]
      for key in object.allKeys where depth < Self.maxDepth {
        table[key.stringValue] = try SettingValue(from: object.superDecoder(forKey: key), depth: depth + 1)
      }
      self = .table(table)
    } else if var list = try? decoder.unkeyedContainer() {
      var values: [SettingValue] = []
      while !list.isAtEnd && depth < Self.maxDepth {
        values.append(try SettingValue(from: list.superDecoder(), depth: depth + 1))
      }
      self = .list(values)
    } else {
      let value = try decoder.singleValueContainer()
      // Text comes first, as a YAML decoder would also give a password of digits as a number.
      self =
        value.decodeNil()
        ? .null
        : .text(
          try (try? value.decode(String.self)) ?? (try? value.decode(Bool.self))?.description
            ?? (try? value.decode(Int.self))?.description ?? value.decode(Double.self).description)
    }
  }
}
