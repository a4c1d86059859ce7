import Foundation

/// Turns the bytes of one hop into redacted lines.
struct TracedHop: Sendable {
  /// Their values say what a server did, and never who asked.
  private static let shownHeaders: Set<String> = [
    "host", "expect", "keep-alive", "proxy-connection", "upgrade", "te", "trailer",
  ]
  private static let schemes: [String] = ["Basic ", "Bearer "]
  let request: TransportRequest
  let options: TraceOptions
  var sentHead: [UInt8] = []
  var receivedHead: [UInt8] = []

  var sentLines: [String] {
    let head = Head(sentHead)
    let words = head.firstLine?.split(separator: " ").map(String.init) ?? []
    // A proxy that forwards is given the whole URL.
    let isWholeURL = words.count > 1 && !words[1].hasPrefix("/")
    let url =
      words.count > 1 ? try? RequestURL((isWholeURL ? "" : request.url.origin.description) + words[1]) : nil
    let target =
      url.map { String(redacted($0).dropFirst(isWholeURL ? 0 : $0.origin.description.count)) }
      ?? redactionMask
    return [(words.prefix(1) + [target] + words.dropFirst(2)).joined(separator: " ")]
      + head.fields.map { line(of: $0, masking: SecretMask([])) }
  }

  /// A server may echo a secret anywhere.
  var receivedLines: [String] {
    let head = Head(receivedHead)
    let mask = SecretMask(secrets(inResponse: false))
    // The version and the status stay, whatever the request happened to hold.
    let words = head.firstLine?.split(separator: " ", maxSplits: 2).map(String.init) ?? []
    let status = (words.prefix(2) + words.dropFirst(2).map(mask.apply)).joined(separator: " ").printable
    return (words.isEmpty ? [] : [status]) + head.fields.map { line(of: $0, masking: mask) }
  }

  func line(ofBody stored: [UInt8], isSent: Bool) -> String {
    let headers = Head(isSent ? sentHead : receivedHead).fields
    let bytes = Self.decodedStart(
      of: stored, codings: headers.contentCodings, count: options.shownBodyBytes + 4096)
    guard !bytes.contains(0), Charset.validLength(ofUTF8: bytes) + 3 >= bytes.count else {
      return "(a body that is not UTF-8 text)"
    }
    var finder = SecretFinder(names)
    let clean = finder.redacted(
      body: Array(bytes.prefix(Charset.validLength(ofUTF8: bytes))), headers: headers)
    let shown = SecretMask(secrets(inResponse: true)).apply(to: clean, keepingFirst: options.shownBodyBytes)
    return String(bytes: shown).printable(limit: .max) + (clean.count > options.shownBodyBytes ? "…" : "")
  }

  private func redacted(_ url: RequestURL) -> String {
    let isEchoed = request.url.echoesSecret && url.path == request.url.path
    return url.redacted(by: RedactionRule(hidesPath: request.hidesPath || isEchoed, names: parameterNames))
  }

  private var names: Redaction { request.redactionRule.names }

  private var parameterNames: Redaction {
    Redaction(revealing: options.revealedParameters).merged(over: names)
  }

  private func reveals(header name: String) -> Bool {
    (options.reveals(header: name) || names.reveals(name)) && !names.hides(name)
  }

  private func line(of field: HeaderFields.Field, masking mask: SecretMask) -> String {
    guard field.name.isToken else { return redactionMask }
    let name = field.name.lowercased()
    let value: String
    if reveals(header: name) {
      value = field.value
    } else if (field.isHarmless || Self.shownHeaders.contains(name)) && !names.hides(name) {
      value = mask.apply(to: field.value)
    } else if name == "location", let url = try? request.url.resolving(field.value) {
      value = mask.apply(to: redacted(url))
    } else {
      value =
        (name.hasSuffix("authorization") ? Self.schemes.first(where: field.value.hasPrefix) ?? "" : "")
        + redactionMask
    }
    return "\(mask.apply(to: field.name).printable): \(value.printable(limit: 2000))"
  }

  /// A short or ordinary value, such as a page number, is left where it comes again. So is the data of a body.
  private func secrets(inResponse includesResponse: Bool) -> [String] {
    let finder = SecretFinder(names)
    var hidden = HiddenValues()
    hidden.add(request)
    // Only the head as it was sent has the jar's cookies and a proxy's credentials.
    hidden.add(
      TransportRequest(
        url: request.url,
        headers: Head(sentHead).fields.filter { !Self.shownHeaders.contains($0.name.lowercased()) }))
    if includesResponse {
      let given = Head(receivedHead).fields.filter { finder.isSecret($0.name) }.map {
        ($0.name, String($0.value.prefix { $0 != ";" }))
      }
      hidden.add(
        TransportRequest(url: request.url, headers: HeaderFields(Dictionary(given) { $0 + "; " + $1 })))
    }
    return hidden.values(by: finder).filter { value in
      let isDistinctive = value.text.utf8.count >= SecretMask.minDistinctiveBytes
      return switch value.source {
      case .credentials, .path: true
      case .header(let name): !reveals(header: name) && (isDistinctive || finder.isSecret(value))
      case .parameter(let name):
        !parameterNames.reveals(name)
          && (finder.isSecret(value)
            || (isDistinctive
              && ([request] + request.load.earlierHops).contains { $0.url.hasQueryValue(for: name) }))
      }
    }.map(\.text)
  }

  private static func decodedStart(of stored: [UInt8], codings: [ContentCoding], count: Int) -> [UInt8] {
    guard !codings.isEmpty, var decoder = try? ContentDecoder(codings) else { return stored }
    var input = stored
    decoder.feed(&input)
    var bytes: [UInt8] = []
    var chunk: [UInt8] = []
    while bytes.count < count, let step = try? decoder.step(into: &chunk), step != .needsInput {
      if step == .output { bytes += chunk }
    }
    return Array(bytes.prefix(count))
  }
}

/// A head's bytes, or those of trailers, which have no first line.
private struct Head {
  var firstLine: String?
  var fields: HeaderFields = HeaderFields()

  init(_ bytes: [UInt8]) {
    for (index, line) in bytes.split(whereSeparator: { $0 == "\r" || $0 == "\n" }).enumerated() {
      let name = line.prefix(while: \.isTokenByte)
      let rest = line[name.endIndex...]
      if rest.first == UInt8(ascii: ":") {
        fields.add(String(bytes: name), String(bytes: rest.dropFirst().trimmingBlanks))
      } else if index == 0 {
        firstLine = String(bytes: line.trimmingBlanks)
      } else {
        // Such as the rest of a folded line.
        fields.add("", String(bytes: line))
      }
    }
  }
}

extension SecretMask {
  fileprivate func apply(to text: String) -> String { String(bytes: apply(to: Array(text.utf8))) }
}
