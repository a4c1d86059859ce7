import EndpointCore
import Foundation

/// Reads and checks the files behind a trust or an identity. It blocks, so it runs off the loop.
struct TLSFileReader: Sendable {
  enum Input {
    case file(String)
    /// One that the environment names must be readable.
    case systemFile(String, isNamed: Bool)
    case folderEntry(String, isSystem: Bool)
    case memory(Data)

    var path: String? {
      switch self {
      case .file(let path), .systemFile(let path, _), .folderEntry(let path, _): path
      case .memory: nil
      }
    }

    var name: String { path?.printablePath ?? "the text in memory" }

    /// One stray file among the system's must not end all HTTPS.
    var isRequired: Bool {
      switch self {
      case .systemFile(_, let isRequired): isRequired
      case .folderEntry(_, let isSystem): !isSystem
      case .file, .memory: true
      }
    }

    func entry(_ block: PEMBlock) -> TrustContents.Entry {
      let isSystemFile = if case .systemFile = self { true } else { false }
      return TrustContents.Entry(block: block, source: self, isRequired: isRequired && !isSystemFile)
    }
  }

  enum Location {
    case single(Input)
    case folder(TrustFolder)
  }

  private static let maxFileSize: Int = 64 << 20
  let source: TLSFileSnapshot.Source
  let environment: [String: String]

  /// Everywhere that `read` looks.
  var locations: [Location] {
    switch source {
    case .trust(let trust, let list):
      locations(of: trust) + (list.map { [.single(.file($0))] } ?? [])
    case .identity(let identity): identityInputs(identity).map(Location.single)
    }
  }

  /// A trust whose bytes are still those of `current` is not parsed again.
  func read(replacing current: TLSFileSnapshot?) throws(TransportError) -> TLSFileSnapshot {
    switch source {
    case .identity(let identity): return try readIdentity(identity)
    case .trust(let trust, let list):
      let contents = try readTrust(trust, revocationList: list)
      let authorities = contents.certificates.map(\.block)
      let lists = list == nil ? nil : contents.revocationLists.map(\.block).text
      if let current, current.authorities == authorities, current.secondary == lists { return current }
      guard let openSSL = OpenSSL.loaded else {
        return TLSFileSnapshot(
          primary: authorities.text, secondary: lists, authorities: authorities, makesFiles: true)
      }
      return TLSFileSnapshot(
        primary: Data(), secondary: lists, authorities: authorities,
        store: try TrustStore(contents, openSSL: openSSL))
    }
  }

  private func readTrust(_ trust: [TLSOptions.Trust.Source], revocationList: String?) throws(TransportError)
    -> TrustContents
  {
    var seen: Set<PEMBlock> = []
    var contents = TrustContents()
    for input in try trustInputs(trust) {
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
    let input = Input.file(path)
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

  private func trustInputs(_ trust: [TLSOptions.Trust.Source]) throws(TransportError) -> [Input] {
    var inputs: [Input] = []
    for location in locations(of: trust) {
      switch location {
      case .single(let input): inputs.append(input)
      case .folder(let folder):
        let files = try folder.files()
        inputs += files.map { .folderEntry($0, isSystem: folder.isSystem) }
        // Reading the folder as a file gives the error that says what is wrong with it.
        if files.isEmpty && !folder.isSystem { inputs.append(.file(folder.path + "/*")) }
      }
    }
    return inputs
  }

  private func locations(of trust: [TLSOptions.Trust.Source]) -> [Location] {
    trust.flatMap { source -> [Location] in
      switch source {
      case .system: systemLocations
      case .file(let path): [.single(.file(path))]
      case .pem(let data): [.single(.memory(data))]
      case .directory(let path): [.folder(TrustFolder(path: path, isSystem: false))]
      }
    }
  }

  private var systemLocations: [Location] {
    let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map { environment[$0].flatMap { $0.isEmpty ? nil : $0 } }
    let (file, folders) = named == [nil, nil] ? CurlLibrary.defaultTrustPaths : (named[0], named[1])
    return (file.map { [.single(.systemFile($0, isNamed: named[0] != nil))] } ?? [])
      + (folders ?? "").split(separator: ":").map {
        .folder(TrustFolder(path: String($0), isSystem: true, needsHashedNames: named[1] == nil))
      }
  }
}
