import EndpointCore
import Foundation

public enum Fixtures {
  public static var repository: URL { URL(fileURLWithPath: "\(#filePath)/../../..").standardized }

  /// Where this run keeps its files. scripts/test has a folder of its own, and removes that.
  private static let scratch: String = {
    if let given = ProcessInfo.processInfo.environment["ENDPOINT_TEST_FOLDER"] { return given }
    atexit { try? FileManager.default.removeItem(atPath: Fixtures.scratch) }
    return NSTemporaryDirectory() + "endpoint-tests-\(UUID().uuidString)"
  }()

  /// An empty folder, which goes when the test run ends.
  public static func newFolder() throws -> URL {
    let url = URL(fileURLWithPath: "\(scratch)/\(UUID().uuidString)", isDirectory: true)
    try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
    return url
  }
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
