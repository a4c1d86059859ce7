import Endpoint

/// The daemon's configuration, from environment variables. Examples/README.md lists them.
struct Settings: Sendable {
  let server: URL
  let folder: URL
  let cache: ResponseCache?
  let tokens: TokenSource
  let options: TransferOptions
  let retries: RetryPolicy
  let download: DownloadOptions
  /// The pause between rounds. Nil runs one round and exits.
  let interval: Duration?
  let isVerbose: Bool

  init(_ environment: [String: String]) throws {
    var reader = SettingsReader(environment: Self.expandingShorthands(in: environment), prefix: "MIRROR_")
    func url(_ key: String, _ text: String?) -> URL? {
      if let url = text.flatMap({ URL(string: $0) }), (try? RequestURL(url)) != nil { return url }
      reader.report(key, text == nil ? "it is not set" : "it is not an http or https URL")
      return nil
    }
    func required(_ key: String, _ value: String?) -> String {
      if value == nil { reader.report(key, "it is not set, and neither is MIRROR_TOKEN_FILE") }
      return value ?? ""
    }

    server = url("SERVER", reader.text("SERVER")) ?? URL(fileURLWithPath: "/")
    folder = URL(fileURLWithPath: reader.text("FOLDER") ?? "mirror", isDirectory: true)
    cache = reader.text("CACHE").map { .directory($0, maxBytes: 64 << 20) }
    if let path = reader.text("TOKEN_FILE") {
      tokens = .file(path)
    } else {
      let tokenURL = reader.text("TOKEN_URL")
      tokens = .clientCredentials(
        tokenURL: tokenURL.flatMap { url("TOKEN_URL", $0) } ?? server.appending(path: "token"),
        clientID: required("CLIENT_ID", reader.text("CLIENT_ID")),
        clientSecret: required(
          "CLIENT_SECRET", reader.secret("CLIENT_SECRET")?.trimmingCharacters(in: .whitespaces)))
    }
    options = reader.transferOptions()
    retries = reader.retryPolicy(defaults: RetryPolicy(maxAttempts: 5))
    download = DownloadOptions(onlyIfChanged: true, maxBytesPerSecond: reader.byteCount("RATE"))
    interval = reader.duration("INTERVAL")
    if interval == .zero { reader.report("INTERVAL", "it must be above zero") }
    if download.maxBytesPerSecond == 0 { reader.report("RATE", "it must be above zero") }
    isVerbose = reader.text("VERBOSE") != nil
    try reader.check()
  }

  /// The daemon has short names for its usual options, and takes a bare number of seconds for its own two durations.
  private static func expandingShorthands(in environment: [String: String]) -> [String: String] {
    var expanded = environment
    for name in ["MIRROR_INTERVAL", "MIRROR_TIMEOUT"] {
      if let text = environment[name]?.trimmingCharacters(in: .whitespacesAndNewlines), Double(text) != nil {
        expanded[name] = text + "s"
      }
    }
    let shorthands = [
      ("CA", "TLS_TRUST"), ("CERT", "TLS_IDENTITY_CERTIFICATE"), ("KEY", "TLS_IDENTITY_KEY"),
      ("TIMEOUT", "TIMEOUTS_FIRST_BYTE"), ("TIMEOUT", "TIMEOUTS_IDLE"),
    ]
    for (short, long) in shorthands
    where expanded["MIRROR_" + long] == nil && expanded["MIRROR_" + short] != "" {
      expanded["MIRROR_" + long] = expanded["MIRROR_" + short]
    }
    return expanded
  }
}
