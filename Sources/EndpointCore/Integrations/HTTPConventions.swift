/// A hop in the words of OpenTelemetry's semantic conventions for HTTP clients.
extension LoadStep {
  package enum AttributeValue: Equatable, Sendable {
    case text(String)
    case number(Int64)
  }

  private static let knownMethods: Set<String> = [
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY",
  ]

  /// Nil for a method that the conventions call `_OTHER`.
  var knownMethod: String? { Self.knownMethods.contains(method.rawValue) ? method.rawValue : nil }

  /// Never the path itself, which would make each span's name its own.
  package var spanName: String { (knownMethod ?? "HTTP") + (route.map { " " + $0 } ?? "") }

  package var startAttributes: [String: AttributeValue] {
    var attributes: [String: AttributeValue] = [
      "http.request.method": .text(knownMethod ?? "_OTHER"), "server.address": .text(origin.host),
      "server.port": .number(Int64(origin.port)), "url.full": .text(url),
    ]
    if knownMethod == nil { attributes["http.request.method_original"] = .text(method.description) }
    if let route, route.hasPrefix("/") { attributes["url.template"] = .text(route) }
    if earlierHopCount > 0 { attributes["http.request.resend_count"] = .number(Int64(earlierHopCount)) }
    return attributes
  }
}

extension LoadStep.Outcome {
  /// Nil unless it counts as an error. A cancellation does not.
  package var errorType: String? {
    guard let error, (error as? TransportError)?.kind != .cancelled else {
      return statusCode.flatMap { $0 >= 400 ? String($0) : nil }
    }
    return (error as? TransportError)?.kind.description ?? "_OTHER"
  }

  /// Only the text of our own errors is known to hold no secret.
  package var errorText: String? { errorType == nil ? nil : (error as? TransportError)?.description }

  package var endAttributes: [String: LoadStep.AttributeValue] {
    var attributes: [String: LoadStep.AttributeValue] = [:]
    attributes["http.response.status_code"] = statusCode.map { .number(Int64($0)) }
    attributes["error.type"] = errorType.map { .text($0) }
    attributes["network.peer.address"] = metrics?.peerAddress.map { .text($0) }
    attributes["network.protocol.version"] = metrics?.httpVersion.map {
      .text(String($0.description.trimmingPrefix("HTTP/")))
    }
    return attributes
  }
}
