internal import CCurl
import EndpointCore
import Foundation

/// A handle that is given options to see whether libcurl takes them, and never runs.
struct TrialHandle: CurlHandle {
  let raw: UnsafeMutableRawPointer

  /// Does what a request to an https URL would, short of reading files.
  static func apply(_ options: TransferOptions) throws(TransportError) {
    let settings = try TransferSettings(options)
    try CurlLibrary.start()
    guard let raw = curl_easy_init() else {
      throw TransportError(kind: .resources, message: "libcurl is out of memory")
    }
    defer { curl_easy_cleanup(raw) }
    let anyTrust = Credentials.Slot(
      watched: WatchedTLSFiles(TLSFileReader(source: .trust([], revocationList: nil), environment: [:])),
      snapshot: TLSFileSnapshot(primary: Data("-".utf8), secondary: nil))
    // Cleartext HTTP/2 is asked for only on a plain route.
    for tls in [settings.tls, nil] {
      let route = Route(tls: tls, settings: settings, proxy: settings.proxy)
      try TrialHandle(raw: raw).apply(
        route, credentials: Credentials(trust: anyTrust, proxyTrust: anyTrust))
    }
  }

  func installTLSCallback() {}
}
