/// Tells, by their names, the parameters, headers and cookies that only grant access.
///
/// A name that is missing here costs a resume. One that is here wrongly may pass one object for another, so words
/// such as `key`, `code` and `date` are not.
enum AccessGrant {
  enum Place {
    case query, header, cookie
  }

  /// The beginnings of names that signing schemes use.
  private static let vendors: [String] = ["cloudfront", "xgoog", "xamz", "xoss", "xms"]
  private static let names: Set<String> = ["sig", "hmac", "hdnts", "jwt", "token"]
  private static let endings: [String] = ["signature", "accesstoken", "authtoken", "securitytoken", "apikey"]
  /// In a query these may as well name what is asked for.
  private static let headerEndings: [String] = [
    "token", "authorization", "auth", "secret", "password", "jwt", "accesskey", "subscriptionkey", "session",
    "sessionid", "sessid",
  ]
  /// What any grant may come with.
  private static let expiries: Set<String> = ["expires", "expiry", "exp"]
  /// What a signature comes with: at AWS, Google, CloudFront, Alibaba and, in two or three letters, Azure.
  private static let signatureParts: Set<String> = [
    "nonce", "xnonce", "timestamp", "xtimestamp", "xdate", "policy", "keypairid",
    "keyname", "awsaccesskeyid", "googleaccessid", "ossaccesskeyid", "se", "st", "sp", "sv", "sr", "ss", "si",
    "spr", "sip", "srt", "skoid", "sktid", "skt", "ske", "sks", "skv",
  ]
  private static let vendorsSignatureParts: Set<String> = [
    "algorithm", "credential", "date", "signedheaders", "contentsha256", "signatureversion",
  ]

  static func removed(from pairs: [ResourceIdentity.Pair], in place: Place) -> [ResourceIdentity.Pair] {
    let grants = pairs.filter { grantsAccess($0.name.foldedName, in: place) }
    guard !grants.isEmpty else { return pairs }
    // Beside a mere token, a name such as `timestamp` may as well select a snapshot.
    let isSigned = grants.contains(where: isSignature)
    return pairs.filter { pair in
      let name = pair.name.foldedName
      return !grantsAccess(name, in: place) && !expiries.contains(name)
        && !(isSigned && isPartOfSignature(name))
    }
  }

  private static func isSignature(_ pair: ResourceIdentity.Pair) -> Bool {
    let name = pair.name.foldedName
    guard name == "authorization" else {
      return name == "sig" || name == "hmac" || name.hasSuffix("signature")
    }
    return !["bearer", "basic", "token"].contains(pair.value.prefix { $0 != " " }.lowercased())
  }

  private static func grantsAccess(_ name: String, in place: Place) -> Bool {
    names.contains(name) || endings.contains(where: name.hasSuffix)
      || (place != .query && headerEndings.contains(where: name.hasSuffix))
      || (place == .cookie && ["sid", "connectsid"].contains(name))
  }

  private static func isPartOfSignature(_ name: String) -> Bool {
    guard let vendor = vendors.first(where: name.hasPrefix) else { return signatureParts.contains(name) }
    let rest = String(name.dropFirst(vendor.count))
    return expiries.contains(rest) || signatureParts.contains(rest) || vendorsSignatureParts.contains(rest)
  }
}
