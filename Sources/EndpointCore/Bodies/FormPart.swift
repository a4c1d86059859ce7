import Foundation

/// A field or a file in a `multipart/form-data` body (RFC 7578).
public struct FormPart: Sendable {
  private let name: String
  private let filename: String?
  fileprivate var body: RequestBody

  /// A text field.
  public static func field(_ name: String, _ value: String) -> FormPart {
    FormPart(name: name, filename: nil, body: .data(Data(value.utf8)))
  }

  /// A file from disk. Its name is the URL's last component unless you give one.
  public static func file(
    _ name: String, _ url: URL, filename: String? = nil, contentType: String = "application/octet-stream"
  ) -> FormPart {
    FormPart(
      name: name, filename: filename ?? url.lastPathComponent, body: .file(url, contentType: contentType))
  }

  /// Any body as a part, such as bytes in memory or a range of a file.
  public static func part(_ name: String, _ body: RequestBody, filename: String? = nil) -> FormPart {
    FormPart(name: name, filename: filename, body: body)
  }

  fileprivate var problem: String? {
    guard !body.isGzipped else {
      return
        "the part \"\(name.printable)\" is gzipped, and a part cannot say so. Gzip the whole form instead."
    }
    guard body.contentType?.utf8.contains(where: \.isControl) == true else { return body.problem }
    return "the content type of the part \"\(name.printable)\" holds a line break or control character"
  }

  fileprivate func segments(boundary: String) -> [RequestBody.Segment] {
    var head = "--\(boundary)\r\nContent-Disposition: form-data; name=\(Self.quoted(name))"
    if let filename { head += "; filename=\(Self.quoted(filename))" }
    if let type = body.contentType { head += "\r\nContent-Type: \(type)" }
    return [.data(Data((head + "\r\n\r\n").utf8))] + body.segments + [.data(Data("\r\n".utf8))]
  }

  /// Escapes as browsers do, and the backslash too, which some servers would take as escaping the closing quote.
  private static func quoted(_ text: String) -> String {
    let bytes = text.utf8.flatMap { byte in
      byte.isControl || byte == "\"" || byte == "\\"
        ? Array(PercentEncoding.component.encode(String(bytes: [byte])).utf8) : [byte]
    }
    return "\"" + String(bytes: bytes) + "\""
  }
}

extension RequestBody {
  /// A `multipart/form-data` body with these parts, in order.
  ///
  /// It has a `Content-Length` if every part has a length. Quotes, backslashes and line breaks in a part's names
  /// are percent-encoded. A multipart `Content-Type` of your own gets the body's boundary.
  public static func multipart(_ parts: [FormPart]) -> RequestBody {
    let boundary = "endpoint-" + String(UInt128.random(in: (1 << 127)...UInt128.max), radix: 16)
    var body = multipart(parts, boundary: boundary)
    guard parts.contains(where: { $0.body.remake != nil }) else { return body }
    body.remake = { encoder in
      var parts = parts
      for index in parts.indices { parts[index].body = parts[index].body.encoded(by: encoder) }
      return multipart(parts, boundary: boundary)
    }
    return body
  }

  private static func multipart(_ parts: [FormPart], boundary: String) -> RequestBody {
    RequestBody(
      segments: parts.flatMap { $0.segments(boundary: boundary) } + [.data(Data("--\(boundary)--\r\n".utf8))],
      problem: parts.lazy.compactMap(\.problem).first,
      contentType: "multipart/form-data; boundary=\(boundary)")
  }
}
