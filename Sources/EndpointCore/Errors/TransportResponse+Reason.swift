extension TransportResponse {
  /// The server's explanation of a refusal, fit for an error's text.
  func quotedReason(_ known: String? = nil, to request: TransportRequest) -> String? {
    guard let reason = known ?? ServerReason.find(in: body, headers: headers) else { return nil }
    var hidden = hiddenValues
    hidden.add(request)
    return hidden.quote(reason)
  }
}
