import Foundation

extension SettingsReader {
  mutating func tlsOptions() -> TLSOptions {
    func names(_ value: SettingValue) throws -> [String] { try value.items(separators: ":") }
    var options = TLSOptions(
      trust: trust("tls.trust"), identity: identity(),
      pins: read("tls.pins", ifEmpty: "Remove it to do without pinning.") { value in
        let pins = try value.items()
        guard pins.count > 0 || value == .list([]) else { throw UnusableValue("it holds no pin") }
        for pin in pins { _ = try PublicKeyPin.normalized(pin) }
        return pins
      },
      minimumVersion: read("tls.minimumVersion", Self.version),
      maximumVersion: read("tls.maximumVersion", Self.version),
      ciphers: read("tls.ciphers", names), tls13Ciphers: read("tls.tls13Ciphers", names),
      curves: read("tls.curves", names),
      revocationList: readPath("tls.revocationList", ifEmpty: "Remove it to do without a list.") {
        try $0.text()
      },
      requiresOCSPStapling: flag("tls.requiresOCSPStapling"))
    options.recordsDetails = flag("tls.recordsDetails")
    return options
  }

  /// `system`, paths of files and folders, or PEM text. An empty one must not quietly become the system's.
  mutating func trust(_ key: String) -> TLSOptions.Trust? {
    let advice = "Give the path of a file or folder of certificates, or write system."
    return readPath(key, ifEmpty: advice) { value in
      let whole = try? value.text()
      if whole?.foldedName == "dangerouslyacceptanycertificate" { return .dangerouslyAcceptAnyCertificate }
      let isOneItem = whole.map { Self.inlineBytes($0) != nil || FileStamp(path: $0) != nil } == true
      let items =
        try whole.map { isOneItem ? [$0] : $0.split(separator: ",").map { String($0).unquoted } }
        ?? value.items()
      guard !items.isEmpty && !items.contains("") else {
        throw UnusableValue("it is empty, or has an empty item. \(advice)")
      }
      return TLSOptions.Trust(policy: .verify(items.map(Self.trustSource)))
    }
  }

  private static func trustSource(_ text: String) -> TLSOptions.Trust.Source {
    if text.equalsIgnoringCase("system") { return .system }
    if let bytes = inlineBytes(text) { return .pem(bytes) }
    var status = stat()
    let isFolder = text.hasSuffix("/") || (stat(text, &status) == 0 && status.st_mode & S_IFMT == S_IFDIR)
    return isFolder ? .directory(text) : .file(text)
  }

  private mutating func identity() -> TLSOptions.Identity? {
    func source(_ value: SettingValue) throws -> TLSOptions.Identity.Source {
      let text = try value.text()
      return Self.inlineBytes(text).map { .memory($0) } ?? .file(text)
    }
    let keys = (
      certificate: "tls.identity.certificate", key: "tls.identity.key", bundle: "tls.identity.pkcs12"
    )
    let certificate = readPath(keys.certificate, source)
    let key = readPath(keys.key, source)
    let bundle = readPath(keys.bundle, source)
    let password = secret("tls.identity.password")
    let pair = certificate.map { TLSOptions.Identity.Form.pair(certificate: $0, key: key ?? $0) }
    if (key != nil && certificate == nil) || (password != nil && certificate == nil && bundle == nil) {
      report(keys.certificate, "it is not set, although a key or a password is")
    }
    return either(pair, bundle.map { .pkcs12($0) }, keys.certificate, keys.bundle).map {
      TLSOptions.Identity(form: $0, password: password)
    }
  }

  /// The name may also end in `_FILE`, as that of a secret does. The file is still watched for a replacement.
  private mutating func readPath<Value>(
    _ key: String, ifEmpty: String? = nil, _ parse: (SettingValue) throws -> Value
  ) -> Value? {
    let advice = isGiven(key) || isGiven(key + "File") ? nil : ifEmpty
    return either(
      read(key, ifEmpty: advice, parse), read(key + "File", ifEmpty: advice, parse), key, key + "File")
  }

  /// PEM text, or PEM or DER in base64. Taken for a path, a key would be quoted by the error about that file.
  private static func inlineBytes(_ text: String) -> Data? {
    if text.contains("-----BEGIN") { return Data(text.utf8) }
    let shortestKey = 48
    guard let bytes = Data(base64Encoded: Data(text.utf8.filter { $0 > 0x20 })), bytes.count >= shortestKey,
      bytes.first == 0x30 || bytes.firstRange(of: "-----BEGIN".utf8) != nil
    else { return nil }
    return bytes
  }

  private static func version(_ value: SettingValue) throws -> TLSOptions.Version {
    try value.choice([
      (["1.2", "v1.2", "tls1.2", "tlsv1.2"], .v1_2), (["1.3", "v1.3", "tls1.3", "tlsv1.3"], .v1_3),
    ])
  }
}
