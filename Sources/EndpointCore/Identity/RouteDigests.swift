import Foundation

/// Digests of the settings that decide who is reached, and as whom. TLS files count by their contents.
final class RouteDigests: Sendable {
  struct Route: Sendable {
    /// Nil while a file has just changed or cannot be read.
    let digest: String?
    /// The same without what gets renewed: the client's certificate, a proxy's credentials and the contents of files.
    let place: String
  }

  private struct Settings: Hashable, Sendable {
    var tls: TLSOptions
    let proxy: ProxyOptions?
    var environmentProxy: ProxyServer?
    let unixSocket: String?
    let policy: AddressPolicy?
    let connectTo: String?
    let addresses: [String: [String]]?
    let localInterface: String?

    init(_ options: TransferOptions, isSecure: Bool, replicaAddress: String?) {
      tls = isSecure ? options.tls : TLSOptions()
      tls.recordsDetails = nil
      if isSecure && tls.trust == nil { tls.trust = .system }
      if tls.identity == .anonymous { tls.identity = nil }
      proxy = options.proxy
      unixSocket = options.unixSocket
      policy = options.addressPolicy
      let connection = options.connection
      connectTo =
        connection.connectTo == replicaAddress || connection.connectTo == "" ? nil : connection.connectTo
      addresses = connection.addresses
      localInterface = connection.localInterface
    }
  }

  private struct Record: Sendable {
    let digest: String
    let place: String
    /// Nil for a file that may change again unnoticed.
    let stamps: [String: FileStamp?]
    var checkTime: Nanoseconds
    let usableTime: Nanoseconds
  }

  /// The engine takes up a new file within a second, and until then a response may have come under either.
  private static let settlingTime: Nanoseconds = 2 * .second
  private static let maxFileBytes: Int = 16 << 20

  private let time: TimeSource
  private let engine: (any EngineFacts)?
  private let environment: [String: String] = ProcessInfo.processInfo.environment
  private let records: Locked<RecentValues<Settings, Record>> = Locked(RecentValues(capacity: 512))

  init(transport: TransportContext) {
    time = transport.time
    engine = transport.engine
  }

  nonisolated(nonsending) func route(of options: TransferOptions, for request: TransportRequest) async
    -> Route
  {
    var settings = Settings(
      options, isSecure: request.url.origin.isSecure, replicaAddress: request.load.replicaAddress)
    if options.proxy ?? .environment == .environment {
      settings.environmentProxy = engine?.environmentProxy(for: request.url.origin)
    }
    let now = time.now()
    var record = records.withLock { $0[settings] }
    if record.map({ !$0.stamps.isEmpty && now - $0.checkTime > .second / 2 }) ?? true {
      guard
        let new = try? await WorkerExecutor.secrets.perform({ [record, settings] in
          try self.renew(record, of: settings, at: now)
        })
      else { return Route(digest: nil, place: Self.place(of: settings)) }
      records.withLock { $0[settings] = new }
      record = new
    }
    return Route(
      digest: record.flatMap { now >= $0.usableTime ? $0.digest : nil }, place: record?.place ?? "")
  }

  private func renew(_ old: Record?, of settings: Settings, at now: Nanoseconds) throws -> Record {
    if var old, old.stamps.allSatisfy({ $1 != nil && $1 == FileStamp(path: $0) }) {
      old.checkTime = now
      return old
    }
    var stamps: [String: FileStamp?] = [:]
    let digest = SHA256.hex(ofParts: try describe(settings, noting: &stamps))
    let usableTime = old.map { $0.digest == digest ? $0.usableTime : now + Self.settlingTime } ?? 0
    return Record(
      digest: digest, place: Self.place(of: settings), stamps: stamps, checkTime: now, usableTime: usableTime)
  }

  /// Only what is set is named, so that a later release with more settings finds the same entries.
  private static func part(_ name: String, _ values: [String]?) -> [String] {
    values.map { [name, "\($0.count)"] + $0 } ?? []
  }

  private func describe(_ settings: Settings, noting stamps: inout [String: FileStamp?]) throws -> [String] {
    let tls = settings.tls
    var parts = Self.part("trust", try tls.trust.map { try describe($0, noting: &stamps) })
    parts += Self.part("identity", try tls.identity.map { try describe($0, noting: &stamps) })
    parts += Self.part("pins", tls.pins?.sorted())
    parts += Self.part("minimumVersion", tls.minimumVersion.map { [$0.description] })
    parts += Self.part(
      "revocationList", try tls.revocationList.map { [try Self.digest(ofFile: $0, noting: &stamps)] })
    parts += Self.part("stapling", tls.requiresOCSPStapling == true ? [] : nil)
    if case .server(let url, let username, let password, let trust) = settings.proxy?.choice {
      parts += Self.part(
        "proxy", try [url, username ?? "", password ?? ""] + describe(trust, noting: &stamps))
    }
    parts += Self.part(
      "environmentProxy", settings.environmentProxy.map { [$0.url, $0.username ?? "", $0.password ?? ""] })
    parts += Self.part("direct", settings.proxy == .direct ? [] : nil)
    return parts + Self.describeWay(of: settings)
  }

  private static func describeWay(of settings: Settings) -> [String] {
    [
      part("unixSocket", settings.unixSocket.map { [$0] }),
      part("policy", settings.policy.flatMap { $0 == .any ? nil : [$0.text] }),
      part("connectTo", settings.connectTo.map { [$0] }),
      part("addresses", settings.addresses?.map { "\($0.key)=\($0.value.joined(separator: ","))" }.sorted()),
      part("localInterface", settings.localInterface.map { [$0] }),
    ].flatMap { $0 }
  }

  private static func place(of settings: Settings) -> String {
    let proxy = (try? ProxyServer(chosenBy: settings.proxy)) ?? settings.environmentProxy
    let trust = settings.tls.trust.map { trust -> [String] in
      guard case .verify(let sources) = trust.policy else { return ["any"] }
      return sources.map { source in
        switch source {
        case .system: "system"
        case .pem: "pem"
        case .file(let path), .directory(let path): path
        }
      }
    }
    return SHA256.hex(
      ofParts: part("trust", trust) + part("pins", settings.tls.pins?.sorted())
        + part("proxy", proxy.map { [$0.url] })
        + describeWay(of: settings))
  }

  private func describe(_ trust: TLSOptions.Trust, noting stamps: inout [String: FileStamp?]) throws
    -> [String]
  {
    guard case .verify(let sources) = trust.policy else { return ["any"] }
    return try sources.flatMap { source -> [String] in
      switch source {
      case .system: return ["system", environment["SSL_CERT_FILE"] ?? "", environment["SSL_CERT_DIR"] ?? ""]
      case .pem(let data): return [SHA256.hex(of: data)]
      case .file(let path): return [try Self.digest(ofFile: path, noting: &stamps)]
      case .directory(let path):
        Self.noteStamp(of: path, in: &stamps)
        return try FileManager.default.contentsOfDirectory(atPath: path).sorted().compactMap {
          try? Self.digest(ofFile: path + "/" + $0, noting: &stamps)
        }
      }
    }
  }

  private func describe(_ identity: TLSOptions.Identity, noting stamps: inout [String: FileStamp?]) throws
    -> [String]
  {
    let sources: [TLSOptions.Identity.Source] =
      switch identity.form {
      case .anonymous: []
      case .pair(let certificate, let key): [certificate, key]
      case .pkcs12(let bundle): [bundle]
      }
    return try [identity.password ?? ""]
      + sources.map { source in
        switch source {
        case .memory(let data): SHA256.hex(of: data)
        case .file(let path): try Self.digest(ofFile: path, noting: &stamps)
        }
      }
  }

  private static func digest(ofFile path: String, noting stamps: inout [String: FileStamp?]) throws -> String
  {
    noteStamp(of: path, in: &stamps)
    return SHA256.hex(of: try OpenFile(path).readAll(limit: maxFileBytes))
  }

  private static func noteStamp(of path: String, in stamps: inout [String: FileStamp?]) {
    stamps.updateValue(FileStamp(path: path).flatMap { $0.isRecent ? nil : $0 }, forKey: path)
  }
}
