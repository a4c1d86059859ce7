import EndpointCore
import Foundation

/// Reads and checks the files behind a trust or an identity. It blocks, so it runs off the loop.
struct TLSFileReader: Sendable {
  enum Input {
    case file(String, isRequired: Bool)
    case folderEntry(String, isSystem: Bool)
    case memory(Data)

    var path: String? {
      switch self {
      case .file(let path, _), .folderEntry(let path, _): path
      case .memory: nil
      }
    }

    var name: String { path?.printablePath ?? "the text in memory" }

    /// One stray file among the system's must not end all HTTPS.
    var isRequired: Bool {
      switch self {
      case .file(_, let isRequired): isRequired
      case .folderEntry(_, let isSystem): !isSystem
      case .memory: true
      }
    }

    func entry(_ block: PEMBlock) -> TrustContents.Entry {
      TrustContents.Entry(block: block, sourceName: name, isRequired: isRequired)
    }
  }

  private static let maxFileSize: Int = 64 << 20
  let source: TLSFileSnapshot.Source
  let environment: [String: String]

  /// Changes whenever `read` may give something else. Folders are listed anew each time.
  func stamps() -> [FileStamp?] {
    let inputs: [Input]
    switch source {
    case .trust(let trust, let list):
      inputs = trustInputs(trust) + (list.map { [.file($0, isRequired: true)] } ?? [])
    case .identity(let identity): inputs = identityInputs(identity)
    }
    return inputs.compactMap(\.path).map { FileStamp(path: $0) }
  }

  /// A trust whose bytes are still those of `current` is not parsed again.
  func read(replacing current: TLSFileSnapshot?) throws(TransportError) -> TLSFileSnapshot {
    switch source {
    case .identity(let identity): return try readIdentity(identity)
    case .trust(let trust, let list):
      let contents = try readTrust(trust, revocationList: list)
      let bundle = contents.certificates.reduce(into: Data()) { $0 += $1.block.text }
      let lists = list == nil ? nil : contents.revocationLists.reduce(into: Data()) { $0 += $1.block.text }
      if let current, current.primary == bundle, current.secondary == lists { return current }
      guard let openSSL = OpenSSL.loaded else {
        return TLSFileSnapshot(primary: bundle, secondary: lists, makesFiles: true)
      }
      return TLSFileSnapshot(
        primary: bundle, secondary: lists, store: try TrustStore(contents, openSSL: openSSL))
    }
  }

  private func readTrust(_ trust: [TLSOptions.Trust.Source], revocationList: String?) throws(TransportError)
    -> TrustContents
  {
    var seen: Set<PEMBlock> = []
    var contents = TrustContents()
    for input in trustInputs(trust) {
      contents.certificates += try certificates(in: input).filter { seen.insert($0).inserted }.map(
        input.entry)
    }
    guard !contents.certificates.isEmpty else { throw Self.noTrust }
    if let revocationList { contents.revocationLists = try revocationLists(in: revocationList) }
    return contents
  }

  static var noTrust: TransportError {
    .tls(
      .unreadableFile, "no trusted certificate was found. Install ca-certificates, or check TLSOptions.trust."
    )
  }

  func revocationLists(in path: String) throws(TransportError) -> [TrustContents.Entry] {
    let input = Input.file(path, isRequired: true)
    let lists = try blocks(in: input, derLabel: "X509 CRL").filter { $0.label == "X509 CRL" }
    guard !lists.isEmpty else { throw .tls(.unreadableFile, "\(input.name) holds no revocation list") }
    return lists.map(input.entry)
  }

  func certificates(in input: Input) throws(TransportError) -> [PEMBlock] {
    do throws(TransportError) {
      let all = try blocks(in: input, derLabel: "CERTIFICATE")
      let found = all.filter(\.isCertificate)
      if case .folderEntry = input { return found }
      guard !found.isEmpty else {
        throw TransportError.tls(
          .unreadableFile,
          "\(input.name) holds no certificate" + (all.first.map { ", but " + $0.explanation } ?? ""))
      }
      return found
    } catch {
      guard !input.isRequired, error.kind == .tls else { throw error }
      return []
    }
  }

  func blocks(in input: Input, derLabel: String) throws(TransportError) -> [PEMBlock] {
    let data = try bytes(of: input)
    guard let blocks = try? PEMBlock.parse(data, derLabel: derLabel) else {
      throw .tls(.unreadableFile, "\(input.name) is cut short or is not valid PEM")
    }
    return blocks
  }

  func bytes(of input: Input) throws(TransportError) -> Data {
    if case .memory(let data) = input { return data }
    do {
      return try OpenFile(input.path ?? "").readAll(limit: Self.maxFileSize)
    } catch {
      throw error.isShortage
        ? TransportError(file: error) : .tls(.unreadableFile, error.description)
    }
  }

  private func trustInputs(_ trust: [TLSOptions.Trust.Source]) -> [Input] {
    trust.flatMap { source -> [Input] in
      switch source {
      case .system: return systemInputs
      case .file(let path): return [.file(path, isRequired: true)]
      case .pem(let data): return [.memory(data)]
      case .directory(let path):
        let entries = Self.entries(of: path, isSystem: false)
        // Reading the folder as a file gives the error that says what is wrong with it.
        return entries.isEmpty ? [.file(path + "/*", isRequired: true)] : entries
      }
    }
  }

  private var systemInputs: [Input] {
    let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map { environment[$0].flatMap { $0.isEmpty ? nil : $0 } }
    let (file, folders) = named == [nil, nil] ? CurlLibrary.defaultTrustPaths : (named[0], named[1])
    // As with curl, a file in the default folder is trusted only under its hash: renaming it withdraws it.
    let entries = (folders ?? "").split(separator: ":").flatMap {
      Self.entries(of: String($0), isSystem: true, needsHashedNames: named[1] == nil)
    }
    return (file.map { [.file($0, isRequired: named[0] != nil)] } ?? []) + entries
  }

  /// Whether it is a name that `openssl rehash` gives, such as `5ed36f99.0`.
  private static func isHashed(_ name: String) -> Bool {
    let parts = name.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
    return parts.count == 2 && parts[0].count == 8 && parts[0].allSatisfy { $0.hexValue != nil }
      && parts[1].decimalValue != nil
  }

  private static func entries(of folder: String, isSystem: Bool, needsHashedNames: Bool = false) -> [Input] {
    let names = (try? FileManager.default.contentsOfDirectory(atPath: folder)) ?? []
    var seen: Set<FileStamp> = []
    return names.sorted().compactMap { name in
      var status = stat()
      let path = folder + "/" + name
      guard !name.hasPrefix("."), !needsHashedNames || isHashed(name), stat(path, &status) == 0,
        status.st_mode & S_IFMT == S_IFREG,
        seen.insert(FileStamp(status)).inserted
      else { return nil }
      return .folderEntry(path, isSystem: isSystem)
    }
  }
}
