import EndpointCore
import Foundation
import TestSupport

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

extension Fixtures {
  /// Without the servers the run ends, as a guessed port could be someone else's.
  static func setting(_ name: String) -> String {
    guard let value = ProcessInfo.processInfo.environment[name] else {
      fatalError("\(name) is not set. These tests need the servers that scripts/test starts.")
    }
    return value
  }

  public static var folder: String { setting("ENDPOINT_TEST_FOLDER") }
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
}

/// What nginx's /whoami says about a request.
public struct Visit: Codable, Sendable {
  public let connection: Int
  public let client, tls, cipher, curve, http, host, address, via, resumed: String
}
