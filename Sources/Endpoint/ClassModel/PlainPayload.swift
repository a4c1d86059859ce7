import EndpointCore

/// A payload that is the body itself, whatever its media type: text, bytes, or an optional of those.
protocol PlainPayload {
  init(plainBody: Data) throws
}

extension Data: PlainPayload {
  init(plainBody: Data) { self = plainBody }
}

extension String: PlainPayload {
  init(plainBody: Data) throws { self = try Charset.text(of: plainBody, in: Charset.ofResponse) }
}

extension Optional: PlainPayload where Wrapped: PlainPayload {
  init(plainBody: Data) throws { self = plainBody.isEmpty ? nil : try Wrapped(plainBody: plainBody) }
}
