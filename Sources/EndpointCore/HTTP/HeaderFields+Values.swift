extension HeaderFields {
  /// The items of a comma-separated header, without empty ones.
  static func listItems(in value: String) -> [String] {
    Array(value.utf8).split { $0 == "," }.map { String(bytes: $0.trimmingBlanks) }.filter { !$0.isEmpty }
  }

  package func listItems(of name: String) -> [String] { Self.listItems(in: self[name] ?? "") }

  package func lists(_ item: String, in name: String) -> Bool {
    listItems(of: name).contains { $0.equalsIgnoringCase(item) }
  }

  package var contentLength: Int64? { values(for: "Content-Length").first?.utf8.decimalValue }
}
