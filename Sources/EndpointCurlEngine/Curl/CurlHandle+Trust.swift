internal import CCurl
import EndpointCore

/// The options through which curl is told whom to trust, on one of a connection's two layers of TLS.
struct TrustOptionNames {
  let file: CURLoption
  let blob: CURLoption
  let folder: CURLoption
  let flags: CURLoption
  let checks: [CURLoption]
  /// A path that can hold no file. Each layer has its own, so that neither resumes the other's TLS session.
  let emptyFolder: String

  static var server: TrustOptionNames {
    TrustOptionNames(
      file: CURLOPT_CAINFO, blob: CURLOPT_CAINFO_BLOB, folder: CURLOPT_CAPATH, flags: CURLOPT_SSL_OPTIONS,
      checks: [CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST], emptyFolder: "/dev/null/server")
  }

  static var proxy: TrustOptionNames {
    TrustOptionNames(
      file: CURLOPT_PROXY_CAINFO, blob: CURLOPT_PROXY_CAINFO_BLOB, folder: CURLOPT_PROXY_CAPATH,
      flags: CURLOPT_PROXY_SSL_OPTIONS, checks: [CURLOPT_PROXY_SSL_VERIFYPEER, CURLOPT_PROXY_SSL_VERIFYHOST],
      emptyFolder: "/dev/null/proxy")
  }
}

extension CurlHandle {
  /// Leaves curl with no authority that `trust` does not name. A parsed store is put in at each handshake.
  func apply(_ trust: TLSOptions.Trust, snapshot: TLSFileSnapshot?, through names: TrustOptionNames)
    throws(TransportError)
  {
    if OpenSSL.loaded != nil { try installTLSCallback() }
    if trust.policy == .acceptAnyCertificate {
      for option in names.checks { try set(option, 0) }
      return
    }
    guard let snapshot else { throw .tls(.unreadableFile, "the trusted certificates were not read") }
    // With no folder set, the built-in one would be trusted too. A backend that refuses one has none.
    let code = ep_set_string(raw, names.folder, names.emptyFolder)
    if code != CURLE_NOT_BUILT_IN { try check(code, names.folder) }
    try set(names.file, snapshot.primaryFile?.procPath)
    // Parsing even one certificate is a sixth of a handshake's time, so it is given only where it is needed.
    let needsBlob = snapshot.store == nil || code != CURLE_OK || CurlLibrary.version.mayLoadDefaultBundle
    if snapshot.primaryFile == nil && needsBlob {
      try set(names.blob, blob: snapshot.store?.placeholder ?? snapshot.primary)
    }
    guard snapshot.secondary != nil else { return }
    // Some libcurls set their flags on our store, and would let a partial chain escape the revocation list.
    try set(names.flags, Int(CURLSSLOPT_NO_PARTIALCHAIN))
    guard snapshot.store == nil else { return }
    guard let list = snapshot.secondaryFile else {
      throw .invalidRequest("a revocation list needs /proc to be mounted")
    }
    try set(CURLOPT_CRLFILE, list.procPath)
  }
}
