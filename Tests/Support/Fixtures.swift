import EndpointCore
import Foundation

/// The servers that scripts/test starts, by their offset from the first port.
public enum RealServer: Int, Sendable {
  case plain, secure, expired, wrongHost, otherAuthority, revoked, goAway, tls12Only, stapling, cleartextHTTP2
  case secureProxy, strictTLS12, strictTLS13, proxy, socks, httpbin
  case strictHTTP2, scriptedTLS, scriptedHTTP2, secureHTTP1, goAwayAfter100, singleStream
  case webSocket, scriptedHalfClose, registry, s3, scriptedEitherVersion, unframedTLS, stock

  public var port: Int { Int(Fixtures.setting("ENDPOINT_TEST_PORT"))! + rawValue }

  public var url: URL {
    let isPlain = [.plain, .cleartextHTTP2, .proxy, .socks, .httpbin, .webSocket, .registry, .s3].contains(
      self)
    return URL(string: "\(isPlain ? "http" : "https")://127.0.0.1:\(port)")!
  }
}

public enum Fixtures {
  static func setting(_ name: String) -> String {
    guard let value = ProcessInfo.processInfo.environment[name] else {
      fatalError("The test servers are not running. Run the tests with scripts/test.")
    }
    return value
  }

  public static var folder: String { setting("ENDPOINT_TEST_FOLDER") }
  public static var repository: URL { URL(fileURLWithPath: "\(#filePath)/../../..").standardized }

  public static func tls(_ name: String) -> String { "\(folder)/tls/\(name)" }
  public static func tlsText(_ name: String) throws -> String {
    try String(contentsOfFile: tls(name), encoding: .utf8)
  }

  /// Options that trust the test authority. They ask for HTTP/2 by name, so that every libcurl is tested over it.
  public static var trusting: TransferOptions {
    TransferOptions(tls: onlyTrust.tls, connection: ConnectionOptions(httpVersion: .http2))
  }

  /// The defaults, but for the trust.
  public static var onlyTrust: TransferOptions {
    TransferOptions(tls: TLSOptions(trust: .file(tls("ca.pem"))))
  }

  public static func identity(_ name: String) -> TLSOptions.Identity {
    .files(certificate: tls("\(name).pem"), key: tls("\(name).key"))
  }

  /// Has nginx serve the bytes, and returns their path.
  public static func publish(_ data: Data, suffix: String = "bin") throws -> String {
    let name = "\(UUID().uuidString).\(suffix)"
    try data.write(to: served(name))
    return name
  }

  public static func served(_ path: String) -> URL { URL(fileURLWithPath: "\(folder)/www/\(path)") }

  /// How often nginx acted on each target with this prefix, on the servers that log them.
  public static func timesHandled(prefix: String) -> [String: Int] {
    let log = URL(fileURLWithPath: "\(folder)/handled.log").contents ?? Data()
    let targets = log.split(separator: 10).filter { $0.starts(with: prefix.utf8) }
    return Dictionary(targets.map { ($0.text, 1) }, uniquingKeysWith: +)
  }

  /// An empty folder, which goes when the test run ends.
  public static func newFolder() throws -> URL {
    let url = URL(fileURLWithPath: "\(folder)/\(UUID().uuidString)", isDirectory: true)
    try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
    return url
  }
}

/// What nginx's /whoami says about a request.
public struct Visit: Codable, Sendable {
  public let connection: Int
  public let client, tls, cipher, curve, http, host, address, via, resumed: String
}

extension URL {
  /// The names in a folder, hidden ones too.
  public var entries: [String] {
    ((try? FileManager.default.contentsOfDirectory(atPath: path)) ?? []).sorted()
  }
  public var contents: Data? { try? Data(contentsOf: self) }
  public var permissions: Int? {
    try? FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int
  }

  public static func / (folder: URL, name: String) -> URL { folder.appendingPathComponent(name) }
}

extension String {
  public var bytes: Data { Data(utf8) }
}

extension Data {
  public var text: String { String(decoding: self, as: UTF8.self) }
}
