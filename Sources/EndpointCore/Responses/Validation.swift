extension TransportRequest {
  @inline(never) func accepts(_ response: TransportResponse) -> Bool { rejection(of: response) == nil }

  /// Why the response is not what the endpoint asked for, or nil if it is.
  package func rejection(of response: TransportResponse) -> Rejection? {
    switch response.attachment {
    // The download judged the type before writing, but a decorator may have changed the status since.
    case .file, .channel: return statusRejection(response)
    case .unchangedFile(let owner):
      return owner === download && response.statusCode == 304 ? nil : statusRejection(response)
    case .stream: return statusRejection(response) ?? typeRejection(response)
    case nil: return statusRejection(response) ?? (response.body.isEmpty ? nil : typeRejection(response))
    }
  }

  private func statusRejection(_ response: TransportResponse) -> Rejection? {
    guard !acceptedStatuses.contains(response.statusCode) else {
      return download?.rejection(ofStatus: response.statusCode, among: acceptedStatuses)
    }
    if isUpgrade && (200..<300).contains(response.statusCode) {
      return Rejection(
        problem: .status,
        message: "the server answered \(response.statusCode) and did not switch protocols. "
          + "Check the path, and that a reverse proxy passes the Upgrade and Connection headers on.")
    }
    return Rejection(
      problem: .status, message: "the server answered \(response.statusCode)", quotesServer: true)
  }

  /// A response that states no type gets the benefit of the doubt (RFC 9110 §8.3).
  func typeRejection(_ response: TransportResponse) -> Rejection? {
    guard let usual = acceptedTypes.first, !response.headers.hasLine("Content-Type", exactly: usual),
      let type = response.headers["Content-Type"], !type.isEmpty,
      !acceptedTypes.contains(where: { MediaType.matches(type, pattern: $0) })
    else { return nil }
    let advice =
      load.isCall
      ? "Ask for a String or Data, or if it holds JSON all the same, send the header Accept: \(MediaType.essence(of: type).printable)."
      : "Add it to mimeTypes if it is expected. Endpoint<String> reads any text."
    return Rejection(
      problem: .mediaType,
      message:
        "the response is \(MediaType.essence(of: type).printable), not \(acceptedTypes.joined(separator: " or ").printable). \(advice)"
    )
  }
}

extension FileDownload {
  /// Why an accepted status does not bring the file. A caller who accepts no 200 has asked for just this.
  func rejection(ofStatus status: Int, among accepted: StatusCodeSet) -> Rejection? {
    guard status == 202 || ((status == 204 || status == 205) && hasOldContents), accepted.contains(200) else {
      return nil
    }
    let meaning = status == 202 ? "so the file is not ready yet" : "which would only empty the destination"
    return Rejection(
      problem: .status, message: "the server answered \(status), \(meaning)", quotesServer: true)
  }
}
