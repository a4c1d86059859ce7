import EndpointCore
import Foundation

/// One line of a recording. docs/reference/stored-formats.md describes the format, which later releases must open.
struct RecordedExchange: Codable, Equatable, Sendable {
  /// The first line.
  struct Preamble: Codable, Equatable {
    var format: String = "endpoint-recording"
    var version: Int = 1
  }

  private static let maxFileBytes: Int = 1 << 30
  var method: String
  /// Each value of its query is `REDACTED`, with a digest after a hyphen unless it is a secret.
  var url: String
  var requestDigest: String?
  /// Nil if no response came.
  var status: Int?
  /// Each is a line, as "Name: value".
  var headers: [String]?
  var trailers: [String]?
  var text: String?
  var base64: Data?
  var isTruncated: Bool?
  /// The kind of error that came in place of a response, or after the body's bytes.
  var failure: String?
  /// Whether the reader left before the body's end.
  var isOpen: Bool?

  static func read(from url: URL) throws(TransportError) -> [RecordedExchange] {
    let name = url.path(percentEncoded: false)
    let data: Data
    do { data = try OpenFile(name).readAll(limit: maxFileBytes) } catch { throw TransportError(file: error) }
    let lines = data.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false).enumerated()
      .filter { $0.element.contains { $0 > 0x20 } }
    guard let first = lines.first,
      let preamble = try? JSONCoding.decode(Preamble.self, from: Data(first.element)),
      preamble.format == Preamble().format
    else {
      throw TransportError(kind: .file, message: "\(name.printable) is not a recording")
    }
    guard preamble == Preamble() else {
      throw TransportError(
        kind: .file,
        message:
          "\(name.printable) is a recording of version \(preamble.version), which needs a later Endpoint")
    }
    return try lines.dropFirst().map { index, line throws(TransportError) in
      do {
        return try JSONCoding.decode(RecordedExchange.self, from: Data(line))
      } catch {
        let cause = (error as? DecodingError).map(JSONCoding.explain) ?? "\(error)"
        throw TransportError(
          kind: .file, message: "line \(index + 1) of the recording \(name.printable) is damaged: \(cause)")
      }
    }
  }

  var route: Route {
    get throws(TransportError) {
      let parsed = try RequestURL(url)
      func value(_ text: String) -> Route.Value {
        text == redactionMask
          ? .any
          : text.hasPrefix(redactionMask + "-")
            ? .digest(String(text.dropFirst(redactionMask.count + 1))) : .text(text)
      }
      return Route(
        method: RequestMethod(rawValue: method),
        segments: Route.segments(of: parsed.path).map {
          $0.contains(redactionMask) && !$0.hasPrefix(redactionMask + "-") ? .any : value($0)
        },
        parameters: PercentEncoding.fields(ofForm: parsed.query ?? "").map {
          Route.Parameter(name: value($0.name), value: $0.value.map(value) ?? .any)
        },
        allowsOtherParameters: false, origin: parsed.origin.description, bodyDigest: requestDigest,
        description: "\(method) \(url.printable)")
    }
  }

  var reply: ScriptedReply {
    let error = failure.map {
      TransportError(kind: TransportError.Kind($0), message: "recorded failure: \($0.printable)")
    }
    guard let status else {
      return ScriptedReply(outcome: .failure(error ?? TransportError(kind: .notResponding)))
    }
    var response = TransportResponse(statusCode: status, headers: Self.fields(headers))
    response.trailers = Self.fields(trailers)
    response.isTruncated = isTruncated ?? false
    let body = base64 ?? Data((text ?? "").utf8)
    // Redaction or an edit may have changed the length.
    if !body.isEmpty && error == nil && response.headers["Content-Length"] != nil
      && response.headers["Content-Encoding"] == nil
    {
      response.headers["Content-Length"] = String(body.count)
    }
    return ScriptedReply(
      outcome: .success(response), chunks: [body], ending: error, staysOpen: isOpen ?? false)
  }

  private static func fields(_ lines: [String]?) -> HeaderFields {
    (lines ?? []).reduce(into: HeaderFields()) { fields, line in
      let name = line.prefix { $0 != ":" }
      fields.add(String(name), String(line.dropFirst(name.count + 1)).trimmingPasteMarks)
    }
  }
}
