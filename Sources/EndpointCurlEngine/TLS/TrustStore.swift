import EndpointCore
import Foundation

/// A set of authorities, parsed at most once and shared by every connection that trusts it.
///
/// It replaces the store that libcurl fills, so no built-in default can be trusted beside it. Unchecked because
/// it is complete when made, and OpenSSL locks a store for the handshakes that read it.
final class TrustStore: @unchecked Sendable {
  /// OpenSSL's `X509_V_FLAG` values.
  private enum Flag {
    static let checksRevocationOfWholeChain: UInt = 0x4 | 0x8
    static let prefersTrusted: UInt = 0x8000
    static let allowsPartialChain: UInt = 0x80000
  }

  private let openSSL: OpenSSL
  private let store: OpenSSL.Object
  /// What libcurl is given to load. With nothing, it would parse its default bundle for each connection.
  let placeholder: Data

  /// A hundred authorities take tens of milliseconds, so it runs off the loop.
  init(_ contents: TrustContents, openSSL: OpenSSL) throws(TransportError) {
    guard let store = openSSL.newStore() else {
      throw TransportError(kind: .resources, message: "OpenSSL is out of memory")
    }
    self.openSSL = openSSL
    self.store = store
    defer { openSSL.clearErrors() }
    func add(_ block: PEMBlock, _ decode: OpenSSL.Decoder, _ add: OpenSSL.Adder, _ free: OpenSSL.Destructor)
      -> Bool
    {
      guard let object = block.contents.decoded(by: decode) else { return false }
      defer { free(object) }
      return add(store, object) == 1
    }
    let certificates = Self.deferring(contents.certificates, in: store, openSSL: openSSL)
    let unreadable =
      certificates.filter {
        !add($0.block, openSSL.decodeCertificate, openSSL.addCertificate, openSSL.freeCertificate)
      }
      + contents.revocationLists.filter {
        !add($0.block, openSSL.decodeRevocationList, openSSL.addRevocationList, openSSL.freeRevocationList)
      }
    placeholder =
      certificates.first { entry in !unreadable.contains { $0.block == entry.block } }?.block.text ?? Data()
    if let entry = unreadable.first(where: { $0.isRequired || placeholder.isEmpty }) {
      throw .tls(.unreadableFile, "OpenSSL cannot read a \(entry.block.label) in \(entry.source.name)")
    }
    // These are the flags that libcurl sets. OpenSSL cannot check revocation along a partial chain.
    let chainRule =
      contents.revocationLists.isEmpty ? Flag.allowsPartialChain : Flag.checksRevocationOfWholeChain
    _ = openSSL.setStoreFlags(store, Flag.prefersTrusted | chainRule)
  }

  /// Returns those to parse now: the user's, whose faults must be told, a placeholder, and all that share their names.
  private static func deferring(_ entries: [TrustContents.Entry], in store: OpenSSL.Object, openSSL: OpenSSL)
    -> [TrustContents.Entry]
  {
    func isReadable(_ entry: TrustContents.Entry) -> Bool {
      entry.block.contents.decoded(by: openSSL.decodeCertificate).map(openSSL.freeCertificate) != nil
    }
    guard !entries.allSatisfy(\.isRequired), let placeholder = entries.firstIndex(where: isReadable) else {
      return entries
    }
    let names = entries.map { DER.subject(ofCertificate: $0.block.contents)?.decoded(by: openSSL.decodeName) }
    var unowned = names
    defer { for case let name? in unowned { openSSL.freeName(name) } }
    // OpenSSL reads some encodings that we do not, and such a certificate could have any name.
    guard !entries.indices.contains(where: { names[$0] == nil && isReadable(entries[$0]) }),
      let deferred = DeferredAuthorities(for: store, openSSL: openSSL)
    else { return entries }
    let neededNames = entries.indices.filter { entries[$0].isRequired || $0 == placeholder }.compactMap {
      names[$0]
    }
    return entries.indices.compactMap { index in
      guard !entries[index].isRequired, let name = names[index],
        !neededNames.contains(where: { openSSL.compareNames($0, name) == 0 })
      else { return entries[index] }
      deferred.add(entries[index].block.contents, named: name)
      unowned[index] = nil
      return nil
    }
  }

  deinit { openSSL.freeStore(store) }

  /// The `SSL_CTX` keeps the store for as long as its connection lasts.
  func install(in context: OpenSSL.Object) { openSSL.useStore(context, store) }
}

/// The blocks of a trust, each with where it came from.
struct TrustContents {
  struct Entry {
    let block: PEMBlock
    let source: TLSFileReader.Input
    /// False for the system's, where one stray file must not end all HTTPS.
    let isRequired: Bool
  }

  var certificates: [Entry] = []
  var revocationLists: [Entry] = []
}
