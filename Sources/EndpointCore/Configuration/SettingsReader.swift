import Foundation

/// Reads a daemon's own settings from its environment, by the rules that ``TransferOptions`` follows.
///
/// Each method gives nil for a variable that is unset, empty or unusable. ``check()`` then throws all the faults at once.
///
/// ```swift
/// var settings = SettingsReader(environment: ProcessInfo.processInfo.environment, prefix: "BILLING_")
/// let interval = settings.duration("INTERVAL") ?? .seconds(60)
/// let secret = settings.secret("CLIENT_SECRET")  // Or the contents of BILLING_CLIENT_SECRET_FILE.
/// let options = settings.transferOptions()
/// try settings.check()
/// ```
public struct SettingsReader: Sendable, CustomStringConvertible, CustomReflectable {
  struct Entry {
    /// As the user wrote it.
    let name: String
    /// The name's words, without the prefix.
    let words: [String]
    let value: SettingValue

    var key: String { words.joined().foldedName }
  }

  private static let maxSecretBytes: Int = 1 << 20
  let entries: [Entry]
  /// Nil for a decoder's keys.
  package let prefix: String?
  private(set) var problems: [ConfigurationError.Problem] = []
  /// In the order in which they were asked for.
  private(set) var knownKeys: [String] = []

  /// Takes the variables that start with `prefix`, in any letter case. An underscore is added if it lacks one.
  public init(environment: [String: String], prefix: String) {
    let prefix = prefix.isEmpty || prefix.hasSuffix("_") ? prefix : prefix + "_"
    self.prefix = prefix
    entries = environment.sorted { $0.key < $1.key }.compactMap { name, value in
      // The first name in a file may have brought its byte-order mark along.
      let bytes = name.trimmingPasteMarks.utf8
      guard bytes.prefix(prefix.utf8.count).equalsIgnoringCase(prefix.utf8) else { return nil }
      let words = bytes.dropFirst(prefix.utf8.count).split { $0 == "_" || $0 == "." || $0 == "-" }
      return Entry(name: name, words: words.map { String(bytes: $0) }, value: .text(value))
    }
  }

  init(entries: [Entry]) {
    self.entries = entries
    prefix = nil
  }

  /// A variable's text, without the blanks and quotes around it.
  public mutating func text(_ key: String) -> String? { read(key) { try $0.text() } }

  /// A duration such as `2s`, `500 ms`, `1.5m` or `1h30m`. `never` gives ``Timeouts/never``.
  public mutating func duration(_ key: String) -> Duration? { read(key) { try $0.duration() } }

  /// A size such as `4096`, `500kB` or `64MiB`.
  public mutating func byteCount(_ key: String) -> Int? { read(key) { try $0.byteCount() } }

  /// `true`, `yes`, `on` or `1`, or their opposites, in any letter case.
  public mutating func flag(_ key: String) -> Bool? { read(key) { try $0.flag() } }

  /// A secret, from the variable or from the file that the one with `_FILE` after its name gives.
  ///
  /// A file loses the blanks and line breaks at its ends, as a token's file does. A variable loses only line breaks.
  public mutating func secret(_ key: String) -> String? {
    let direct = read(key) { try $0.exactText().trimmingLineBreaks }
    let stored = read(key + "File") { value in
      let path = try value.text()
      let data: Data
      do throws(SystemFailure) { data = try OpenFile(path).readAll(limit: Self.maxSecretBytes) } catch {
        // The secret itself may stand here by mistake, so the path is not quoted.
        throw UnusableValue(SystemFailure("read the file that it names", code: error.code).description)
      }
      let text = try Charset.text(of: data, in: nil).trimmingPasteMarks
      guard !text.isEmpty else { throw UnusableValue("the file is empty") }
      return text
    }
    return either(direct, stored, key, key + "File")
  }

  /// Adds a fault that you found yourself, such as a required variable that is missing.
  public mutating func report(_ key: String, _ message: String) {
    problems.append(ConfigurationError.Problem(name(of: key), message))
  }

  /// Throws a ``ConfigurationError`` with every fault so far, if there is any.
  public func check() throws { try ConfigurationError.check(problems) }

  /// Says only how many settings there are.
  public var description: String { "SettingsReader(\(entries.count) settings)" }
  /// Hides the values from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}

extension SettingsReader {
  /// An empty value counts as unset, as templates leave them. With `ifEmpty`, where that would drop a protection, it is a fault.
  package mutating func read<Value>(
    _ key: String, ifEmpty: String? = nil, _ parse: (SettingValue) throws -> Value
  )
    -> Value?
  {
    knownKeys.append(key)
    let folded = key.foldedName
    let all = entries.filter { $0.key == folded && $0.value != .null }
    let given = all.filter { !$0.value.isBlank }
    guard let first = given.first else {
      if let ifEmpty, !all.isEmpty { report(key, "it is empty. \(ifEmpty)") }
      return nil
    }
    do {
      if let other = given.first(where: { $0.value != first.value }) {
        throw UnusableValue("it is also given as \(other.name.printable), with another value")
      }
      return try parse(first.value)
    } catch {
      report(key, (error as? UnusableValue)?.message ?? Self.explain(error))
      return nil
    }
  }

  mutating func either<Value>(_ first: Value?, _ second: Value?, _ firstKey: String, _ secondKey: String)
    -> Value?
  {
    if first != nil && second != nil {
      report(firstKey, "\(name(of: secondKey).printable) is set too. Keep one of them.")
    }
    return first ?? second
  }

  func isGiven(_ key: String) -> Bool { entries.contains { $0.key == key.foldedName && !$0.value.isBlank } }

  /// The key as the user wrote it, or else as they would.
  func name(of key: String) -> String {
    let folded = key.foldedName
    let written = entries.filter { $0.key == folded }
    if let entry = written.first(where: { !$0.value.isBlank }) ?? written.first { return entry.name }
    guard let prefix else { return key }
    let bytes = Array(key.utf8)
    func isUpper(_ index: Int) -> Bool {
      bytes.indices.contains(index) && bytes[index] != bytes[index].asciiLowercased
    }
    func isLower(_ index: Int) -> Bool {
      bytes.indices.contains(index) && bytes[index].isLetter && !isUpper(index)
    }
    let words = bytes.indices.flatMap { index -> [UInt8] in
      if bytes[index] == "." { return [UInt8(ascii: "_")] }
      let startsWord =
        isUpper(index) && index > 0 && bytes[index - 1] != "_" && (!isUpper(index - 1) || isLower(index + 1))
      return startsWord ? [UInt8(ascii: "_"), bytes[index]] : [bytes[index]]
    }
    return prefix + String(bytes: words).uppercased()
  }

  mutating func report(_ entry: Entry, _ message: String) {
    problems.append(ConfigurationError.Problem(entry.name, message))
  }

  private static func explain(_ error: any Error) -> String {
    (error as? TransportError)?.message ?? String(describing: error)
  }
}
