/// Matching of `Content-Type` values (RFC 9110 §8.3.1).
package enum MediaType {
  package static let json: String = "application/json"
  package static let form: String = "application/x-www-form-urlencoded"

  /// The type without its parameters, in lower case.
  package static func essence(of value: String) -> String {
    String(bytes: Array(value.utf8.prefix { $0 != ";" && $0 != "," }).trimmingBlanks.map(\.asciiLowercased))
  }

  /// Whether `value` fits a pattern such as `text/csv`, `text/*` or `*/*`. JSON includes `+json` (RFC 6839).
  package static func matches(_ value: String, pattern: String) -> Bool {
    if value == pattern { return true }
    let (type, wanted) = (essence(of: value), essence(of: pattern))
    if type == wanted || wanted == "*/*" || wanted == "*" { return true }
    if wanted.hasSuffix("/*") { return type.hasPrefix(wanted.dropLast()) }
    return wanted == json && (type.hasSuffix("+json") || type == "text/json")
  }
}
