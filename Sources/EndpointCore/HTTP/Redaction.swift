/// Names whose values errors, logs and traces show or hide, against the default.
///
/// By default a URL's query values and most headers' values are hidden. A server's message loses only credentials,
/// and the values of fields and parameters with a secret's name, such as `password` or `api_key`.
///
/// A secret is found in a server's message also where it is escaped for a URL, JSON or HTML, or cut after twelve
/// bytes. One of under six bytes is masked only as a whole word. The first 1 MiB of a body in memory is searched
/// for secrets.
///
/// ```swift
/// let options = TransferOptions(redaction: Redaction(revealing: ["page"], hiding: ["iban"]))
/// let api = try EndpointClient(baseURL: "https://bank.internal", options: options)
/// ```
///
/// A name is that of a query parameter, a header, a form's field, a JSON key or an XML element. Letter case, `_` and
/// `-` do not count. A call's names are added to its client's, and hiding wins.
public struct Redaction: Hashable, Sendable {
  /// The names whose values are shown, even a credential's. A recording ignores these.
  public var revealing: Set<String>
  /// The names whose values are secrets, also as a word of a longer name: `iban` covers `payeeIban`. For a JSON key,
  /// so is all that is under it.
  public var hiding: Set<String>

  /// Reveals and hides values by their names.
  public init(revealing: Set<String> = [], hiding: Set<String> = []) {
    self.revealing = revealing
    self.hiding = hiding
  }

  var isEmpty: Bool { revealing.isEmpty && hiding.isEmpty }

  func reveals(_ name: String) -> Bool { Self.names(revealing, include: name) && !hides(name) }

  func hides(_ name: String) -> Bool {
    guard !hiding.isEmpty else { return false }
    let words = Self.words(of: name).prefix(16)
    return Self.names(hiding, include: name)
      || words.indices.contains { first in
        (first..<words.count).contains { Self.names(hiding, include: words[first...$0].joined()) }
      }
  }

  func merged(over base: Redaction) -> Redaction {
    isEmpty ? base : Redaction(revealing: revealing.union(base.revealing), hiding: hiding.union(base.hiding))
  }

  static func folded(_ name: String) -> String { name.lowercased().filter { $0 != "_" && $0 != "-" } }

  static func words(of name: String) -> [String] {
    name.prefix(256).split { !$0.isLetter && !$0.isNumber }.flatMap(words(ofCamelCase:))
  }

  private static func words(ofCamelCase text: Substring) -> [String] {
    text.reduce(into: []) { words, letter in
      let isStart = words.isEmpty || (letter.isUppercase && words.last?.last?.isUppercase == false)
      words.append((isStart ? "" : words.removeLast()) + String(letter))
    }
  }

  private static func names(_ names: Set<String>, include name: String) -> Bool {
    !names.isEmpty && names.lazy.map(folded).contains(folded(name))
  }
}

/// All that a request's options say about describing it.
package struct RedactionRule: Sendable {
  var hidesPath: Bool
  var names: Redaction

  package init(hidesPath: Bool = false, names: Redaction = Redaction()) {
    self.hidesPath = hidesPath
    self.names = names
  }
}
