import Endpoint

/// The daemon's configuration, from environment variables. Examples/README.md lists them.
struct Settings: Sendable {
  struct Invalid: Error, CustomStringConvertible {
    let description: String
  }

  let server: URL
  let folder: URL
  let tokens: TokenSource
  let options: TransferOptions
  let download: DownloadOptions
  /// The pause between rounds. Nil runs one round and exits.
  let interval: Duration?
  let isVerbose: Bool

  init(_ environment: [String: String]) throws {
    func text(_ name: String) -> String? {
      environment["MIRROR_" + name].map { $0.trimmingCharacters(in: .whitespacesAndNewlines) }.flatMap {
        $0.isEmpty ? nil : $0
      }
    }
    func required(_ name: String) throws -> String {
      guard let value = text(name) else { throw Invalid(description: "MIRROR_\(name) is not set") }
      return value
    }
    func url(_ name: String) throws -> URL {
      guard let url = URL(string: try required(name)), (try? RequestURL(url)) != nil else {
        throw Invalid(description: "MIRROR_\(name) is not an http or https URL")
      }
      return url
    }
    func number(_ name: String) throws -> Double? {
      guard let text = text(name) else { return nil }
      guard let value = Double(text), (0.001...1e12).contains(value) else {
        throw Invalid(description: "MIRROR_\(name) is not a positive number")
      }
      return value
    }
    func secret() throws -> String {
      guard let path = text("CLIENT_SECRET_FILE") else { return try required("CLIENT_SECRET") }
      guard let text = try? String(contentsOfFile: path, encoding: .utf8) else {
        throw Invalid(description: "cannot read the secret in \(path)")
      }
      return text.trimmingCharacters(in: .whitespacesAndNewlines.union(["\u{FEFF}"]))
    }

    server = try url("SERVER")
    folder = URL(fileURLWithPath: text("FOLDER") ?? "mirror", isDirectory: true)
    tokens =
      try text("TOKEN_FILE").map(TokenSource.file)
      ?? .clientCredentials(
        tokenURL: text("TOKEN_URL") == nil ? server.appending(path: "token") : url("TOKEN_URL"),
        clientID: required("CLIENT_ID"), clientSecret: secret())
    let timeout = try number("TIMEOUT").map(Duration.seconds)
    options = TransferOptions(
      timeouts: Timeouts(firstByte: timeout, idle: timeout),
      tls: TLSOptions(
        trust: text("CA").map(TLSOptions.Trust.file),
        identity: text("CERT").map { .files(certificate: $0, key: text("KEY") ?? $0) }))
    download = DownloadOptions(
      onlyIfChanged: true, maxBytesPerSecond: try number("RATE").map { Int($0.rounded(.up)) })
    interval = try number("INTERVAL").map(Duration.seconds)
    isVerbose = text("VERBOSE") != nil
  }
}
