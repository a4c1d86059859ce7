import Foundation

/// One command for a POSIX shell, with the private files that it needs for as long as it runs.
package struct ShellScript {
  private var words: [String] = []
  private var preparations: [String] = []

  package init() {}

  package static func quoted(_ word: String) -> String {
    if !word.isEmpty && word.utf8.allSatisfy({ $0.isLetter || $0 == "-" }) { return word }
    return "'" + String(bytes: word.utf8.flatMap { $0 == "'" ? Array("'\\''".utf8) : [$0] }) + "'"
  }

  package var text: String {
    let command = words.joined(separator: " ")
    guard !preparations.isEmpty else { return command }
    let start = #"folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT && trap 'exit 130' INT TERM"#
    return "(" + ([start] + preparations + [command]).joined(separator: " &&\n") + ")"
  }

  package mutating func add(_ words: String...) { self.words += words.map(Self.quoted) }

  /// Adds an option whose value is a file with these bytes.
  package mutating func add(_ option: String, file bytes: Data) {
    add(option, prefix: "", fileMadeBy: Self.printing(bytes))
  }

  /// A sequence cannot be read twice, so the command takes its bytes from standard input.
  package mutating func add(_ body: RequestBody) {
    if let data = body.data, let text = Self.plainText(data), data.count < 16 << 10 {
      return add("--data-raw", text)
    }
    let pieces = body.segments.map { segment in
      switch segment {
      case .data(let data): return Self.printing(data)
      case .sequence: return "cat"
      case .file(let path, let range):
        guard let range else { return "cat \(Self.quoted(path))" }
        return
          "tail -c +\(Int128(range.lowerBound) + 1) \(Self.quoted(path)) | head -c \(Int128(range.upperBound) - Int128(range.lowerBound))"
      }
    }
    let isStillPlain = if case .whileSending = body.compression { true } else { false }
    add(
      "--data-binary", prefix: "@",
      fileMadeBy: "{ \(pieces.joined(separator: " && ")); }" + (isStillPlain ? " | gzip" : ""))
  }

  private mutating func add(_ option: String, prefix: String, fileMadeBy command: String) {
    let path = "\"$folder/\(preparations.count + 1)\""
    preparations.append("\(command) >\(path)")
    words += [option, prefix + path]
  }

  private static func printing(_ bytes: Data) -> String {
    plainText(bytes).map { "printf %s \(quoted($0))" }
      ?? "printf %s \(quoted(bytes.base64EncodedString())) | base64 -d"
  }

  /// Nil if a terminal could act on it, or change it, when it is pasted.
  private static func plainText(_ bytes: Data) -> String? {
    String(validating: bytes, as: UTF8.self).flatMap { text in
      text.unicodeScalars.allSatisfy { $0 == "\n" || $0.properties.generalCategory != .control } ? text : nil
    }
  }
}
