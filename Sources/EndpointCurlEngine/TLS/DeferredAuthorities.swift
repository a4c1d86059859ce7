import EndpointCore
import Foundation

/// Authorities that are parsed when a handshake first asks for their name. A store owns it, through a lookup.
///
/// OpenSSL asks only for a name that the store does not have. So all with one name go in together, and none may be
/// deferred beside one that is in. OpenSSL's own comparison says which names are one.
///
/// Unchecked because the list is complete before the store is used, and OpenSSL locks the store.
final class DeferredAuthorities: @unchecked Sendable {
  /// `X509_LU_X509`.
  private static let certificateType: Int32 = 1

  /// Unsafe because it is a pointer, to something that never changes and is never freed.
  private nonisolated(unsafe) static let method: OpenSSL.Object? = {
    guard let openSSL = OpenSSL.loaded, let method = openSSL.newLookupMethod("endpoint") else { return nil }
    _ = openSSL.setLookupDestructor(method) { DeferredAuthorities.owned(by: $0)?.release() }
    _ = openSSL.setFinder(method) { lookup, type, name, result in
      guard type == DeferredAuthorities.certificateType else { return 0 }
      return DeferredAuthorities.owned(by: lookup)?.takeUnretainedValue().find(name, into: result) ?? 0
    }
    return method
  }()

  private let openSSL: OpenSSL
  private let store: OpenSSL.Object
  private var authorities: [(name: OpenSSL.Object, certificate: Data)] = []

  init?(for store: OpenSSL.Object, openSSL: OpenSSL) {
    guard let lookup = Self.method.flatMap({ openSSL.addLookup(store, $0) }) else { return nil }
    self.openSSL = openSSL
    self.store = store
    _ = openSSL.setLookupData(lookup, Unmanaged.passRetained(self).toOpaque())
  }

  deinit { for authority in authorities { openSSL.freeName(authority.name) } }

  /// Takes the certificate, and the name over.
  func add(_ certificate: Data, named name: OpenSSL.Object) { authorities.append((name, certificate)) }

  private static func owned(by lookup: OpenSSL.Object) -> Unmanaged<DeferredAuthorities>? {
    OpenSSL.loaded?.lookupData(lookup).map { Unmanaged.fromOpaque($0) }
  }

  private func find(_ name: OpenSSL.Object, into result: OpenSSL.Object) -> Int32 {
    var found: Int32 = 0
    for authority in authorities where openSSL.compareNames(authority.name, name) == 0 {
      guard let certificate = authority.certificate.decoded(by: openSSL.decodeCertificate) else {
        openSSL.clearErrors()
        continue
      }
      defer { openSSL.freeCertificate(certificate) }
      guard openSSL.addCertificate(store, certificate) == 1, found == 0 else { continue }
      found = openSSL.setResult(result, certificate)
      // The caller takes a reference of its own: see X509_LOOKUP_meth_new(3).
      if found == 1 { openSSL.freeCertificate(certificate) }
    }
    return found
  }
}
