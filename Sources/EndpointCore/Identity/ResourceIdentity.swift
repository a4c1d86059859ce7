import Foundation

/// What a request asks for, of whom and as whom. The cache, resuming and `onlyIfChanged` all compare requests by it.
///
/// It is made from a hop as that goes out: after redirects, with observers' headers and the jar's cookies. It holds
/// secrets, so only its digests go to disk. Any header may select a resource, so all count but those known not to.
package struct ResourceIdentity: Sendable {
  package typealias Pair = (name: String, value: String)

  /// The hop, for the few parts that only a download reads.
  let request: TransportRequest
  /// One URL for all replicas.
  package let url: RequestURL
  /// In lower case, and sorted.
  let headers: [Pair]
  let partition: String?
  let route: RouteDigests.Route

  /// These may be secret keys. Stored entries are named after a digest of them.
  private var signers: [String] { request.load.hooks.signers.flatMap(\.signerIdentity) }

  /// The cache's key, without the URL. Stored entries are named after this text, so it must never change.
  ///
  /// Nil while a TLS file has just changed, or cannot be read.
  package var asker: String? {
    guard var text = route.digest else { return nil }
    for (name, value) in headers where partition == nil || !Self.isCoveredByPartition(name) {
      text += "\nheader \(name): \(value)"
    }
    for cookie in request.storedCookies.sorted() { text += "\ncookie " + cookie }
    for name in partition.map({ [$0] }) ?? signers {
      text += "\npartition \(name.utf8.count) \(name)"
    }
    return text
  }

  package static func isCoveredByPartition(_ header: String) -> Bool {
    SecretFinder().isSecret(HiddenValues.Value(source: .header(header), text: ""))
  }
}

/// A download outlasts its credentials, so it may look past what only grants access.
extension ResourceIdentity {
  /// Servers pick a representation by these. The cache leaves them to `Vary`, which comes too late for a download.
  private static let preferences: [String] = ["Accept", "Accept-Charset", "Accept-Language"]

  /// Equal for one object, whatever the signature, credential, certificate or replica.
  var objectDigest: String {
    let parameters = (url.query ?? "").split(separator: "&").map { parameter -> Pair in
      (String(bytes: PercentEncoding.decode(parameter.prefix { $0 != "=" })), String(parameter))
    }
    let preferences = Self.preferences.map { name in
      request.headers[name].flatMap { $0 == "*/*" ? nil : $0 } ?? ""
    }
    return SHA256.hex(
      ofParts: [url.origin.description, url.path, route.place, partition ?? "", basicUser ?? ""] + preferences
        + AccessGrant.removed(from: parameters, in: .query).map { "parameter " + $0.value } + selectors)
  }

  /// Equal only if access is the same too, at the same replica. Nil if that is not known.
  var accessDigest: String? {
    guard let route = route.digest else { return nil }
    return SHA256.hex(
      ofParts: [objectDigest, request.url.absoluteString, request.load.replicaAddress ?? "", route]
        + headers.map { "\($0): \($1)" } + request.storedCookies.sorted() + signers)
  }

  /// The headers and cookies that may select another object.
  var selectors: [String] {
    let cookies = request.headers.cookies + request.storedCookies.map(HeaderFields.cookie)
    return AccessGrant.removed(from: headers.filter { $0.name != "cookie" }, in: .header).map {
      "header \($0): \($1)"
    }
      + AccessGrant.removed(from: cookies, in: .cookie).map { "cookie \($0)=\($1)" }.sorted()
  }

  var hasOwnHeaders: Bool { !headers.isEmpty || !request.storedCookies.isEmpty }

  /// Another password renews a credential. Another user is somebody else.
  private var basicUser: String? {
    guard let words = headers.first(where: { $0.name == "authorization" })?.value.split(separator: " "),
      words.count == 2, words[0].lowercased() == "basic",
      let credentials = Data(base64Encoded: String(words[1]))
    else { return nil }
    return String(bytes: credentials.prefix { $0 != ":" })
  }
}
