import EndpointCore

/// Where an entry is kept. It may hold secrets, so only digests of it go to disk.
struct CacheKey: Hashable, Sendable {
  /// The URL. All its entries go when it is changed.
  let resource: String
  /// Everything else that must be the same, as `ResourceIdentity` has it.
  var asker: String

  /// The place for a second variant, when the first has the key itself.
  func adding(variant: String) -> CacheKey {
    CacheKey(resource: resource, asker: asker + "\nvariant " + variant)
  }
}
