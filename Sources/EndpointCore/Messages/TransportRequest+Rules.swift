extension TransportRequest {
  var resourceURL: RequestURL { load.replicas.representative(of: url) }

  package var hasOwnCredentials: Bool { headers.contains(name: "Authorization") || url.userInfo != nil }

  /// Whether a credential for `origin` may be added.
  @inline(never) package func takesCredentials(for origin: Origin) -> Bool {
    isMeant(for: origin) && !hasOwnCredentials && !hasCrossedOrigins
  }

  @inline(never) package func isMeant(for origin: Origin) -> Bool {
    load.replicas.join(url.origin, origin)
  }

  /// Whether it may be sent again although the server may have acted on it.
  ///
  /// The option `isSafeToRepeat` decides, or else an idempotent method or an `Idempotency-Key`.
  public func isSafeToRepeat(in transport: TransportContext) -> Bool {
    options.isSafeToRepeat ?? transport.options.isSafeToRepeat
      ?? (method.isIdempotent || hasIdempotencyKey)
  }

  private var hasIdempotencyKey: Bool {
    headers.contains(name: "Idempotency-Key") && headers["Idempotency-Key"] != ""
  }

  /// Whether sending it again would not repeat what its latest attempt has done.
  package var isFreeOfEffect: Bool { method.isIdempotent || progress?.mayHaveHadEffect != true }
}
