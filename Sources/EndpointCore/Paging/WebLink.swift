/// One link of a `Link` header (RFC 8288 §3).
package struct WebLink: Equatable {
  package let target: String
  /// In lower case.
  package let relations: [String]
  /// Set if the link is about another resource than the response's own.
  package let anchor: String?
  /// Some servers always send a next link, and mark it `results="false"` on the last page.
  package var leadsToResults: Bool = true

  /// Reads a header's value. A malformed link is skipped, and those after it are still read.
  package static func parse(_ value: String) -> [WebLink] {
    var rest = Array(value.utf8)[...]
    var links: [WebLink] = []
    while !rest.isEmpty {
      rest = rest.drop { $0.isBlank || $0 == "," }
      var target: String?
      if rest.first == 0x3C {
        guard let close = rest.firstIndex(of: 0x3E) else { break }
        target = String(bytes: rest[..<close].dropFirst().trimmingBlanks)
        rest = rest[close...].dropFirst()
      }
      let parameters = takeParameters(from: &rest)
      guard let target else { continue }
      let relations = (parameters["rel"] ?? "").lowercased().split(whereSeparator: \.isWhitespace).map(
        String.init)
      links.append(
        WebLink(
          target: target, relations: relations, anchor: parameters["anchor"],
          leadsToResults: parameters["results"]?.lowercased() != "false"))
    }
    return links
  }

  /// Reads up to the next comma outside quotes. Of a repeated parameter, the first counts (§3.3).
  private static func takeParameters(from rest: inout ArraySlice<UInt8>) -> [String: String] {
    var parameters: [String: String] = [:]
    while let first = rest.first, first != "," {
      rest = rest.drop { $0.isBlank || $0 == ";" }
      let name = rest.prefix { $0 != "=" && $0 != ";" && $0 != "," }
      rest = rest.dropFirst(name.count)
      var value: [UInt8] = []
      if rest.first == 0x3D {
        rest = rest.dropFirst().drop(while: \.isBlank)
        value = takeValue(from: &rest)
      }
      let key = String(bytes: name.trimmingBlanks).lowercased()
      if parameters[key] == nil { parameters[key] = String(bytes: value) }
    }
    return parameters
  }

  private static func takeValue(from rest: inout ArraySlice<UInt8>) -> [UInt8] {
    guard rest.first == 0x22 else {
      let token = rest.prefix { $0 != ";" && $0 != "," }
      rest = rest.dropFirst(token.count)
      return Array(token.trimmingBlanks)
    }
    rest = rest.dropFirst()
    var value: [UInt8] = []
    while let byte = rest.popFirst(), byte != "\"" {
      value.append(byte == "\\" ? rest.popFirst() ?? byte : byte)
    }
    return value
  }
}

extension TransportResponse {
  private var allLinks: [WebLink] { headers.urlValues(for: "Link").flatMap(WebLink.parse) }

  /// The links that are about this resource, which was asked for at `url`.
  func links(of url: RequestURL) -> [WebLink] {
    let own = redirectedURL ?? url
    return allLinks.filter { link in
      guard let anchor = link.anchor, !anchor.isEmpty else { return true }
      return !anchor.contains("#")
        && (try? own.resolving(anchor)).map { $0.origin == own.origin && $0.path == own.path } == true
    }
  }

  /// Refuses a `Link` that speaks of a next page and cannot be read, as the listing would end early.
  func checkLinks() throws(TransportError) {
    let value = headers.urlValues(for: "Link").joined(separator: ",")
    let namesNext = value.lowercased().split { $0 == ";" || $0 == "," }.contains { parameter in
      parameter.split { $0.isWhitespace || "=\"'".contains($0) }.drop { $0 != "rel" }.contains("next")
    }
    guard namesNext, !allLinks.contains(where: { $0.relations.contains("next") && !$0.target.contains("<") })
    else { return }
    throw TransportError(
      kind: .invalidResponse,
      message: "the link to the next page is malformed: it must read <URL>; rel=\"next\"")
  }

  func nextLink(of url: RequestURL) -> WebLink? {
    links(of: url).first { $0.relations.contains("next") }.flatMap {
      $0.leadsToResults && !$0.target.isEmpty ? $0 : nil
    }
  }
}
