extension TransportResponse {
  /// The server's explanation of a refusal, fit for an error's text.
  func quotedReason(_ known: String? = nil, to request: TransportRequest) -> String? {
    guard let reason = known ?? ServerReason.find(in: body, headers: headers) else { return nil }
    var hidden = hiddenValues
    hidden.add(request)
    return hidden.quote(reason)
  }

  /// The note may quote a header, which can echo a secret as a body can.
  func maskedCauseNote(to request: TransportRequest) -> String? {
    var hidden = hiddenValues
    hidden.add(request)
    return causeNote.map { hidden.areRepeated(in: $0) ? hidden.quote($0) : $0 }
  }
}
