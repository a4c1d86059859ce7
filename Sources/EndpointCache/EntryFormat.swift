import EndpointCore
import Foundation

/// An entry's file: a line with the version, a line of JSON, the body, and a CRC-32 of all that. See docs/reference/stored-formats.md.
package enum EntryFormat {
  private struct Record: Codable {
    /// The file's own name, so that one which was copied or renamed is no entry.
    let name: String
    let status: Int
    let headers: [[String]]
    let storeTime: Double
    let firstAge: Double
    let variant: String
  }

  static let checksumBytes: Int = 4
  private static let firstLine: Data = Data("endpoint-cache 1\n".utf8)

  static var isAvailable: Bool { Zlib.loaded != nil }

  static func start(of head: StoredHead, named name: String) throws -> Data {
    let record = Record(
      name: name, status: head.status, headers: head.headers.map { [$0.name, $0.value] },
      storeTime: head.storeTime,
      firstAge: head.firstAge, variant: head.variant)
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    return firstLine + (try encoder.encode(record)) + Data("\n".utf8)
  }

  /// Reads the start of a file. The offset is where the body begins.
  package static func head(in start: Data, named name: String) -> (head: StoredHead, offset: Int)? {
    guard start.starts(with: firstLine),
      let end = start.dropFirst(firstLine.count).firstIndex(of: UInt8(ascii: "\n")),
      let record = try? JSONDecoder().decode(Record.self, from: start[..<end].dropFirst(firstLine.count)),
      record.name == name, (200...999).contains(record.status), record.firstAge >= 0,
      record.headers.allSatisfy({ $0.count == 2 })
    else { return nil }
    var headers = HeaderFields()
    for pair in record.headers { headers.add(pair[0], pair[1]) }
    var head = StoredHead(
      status: record.status, headers: headers, storeTime: record.storeTime, firstAge: record.firstAge)
    head.variant = record.variant
    return (head, end + 1 - start.startIndex)
  }

  static func checksum(_ earlier: UInt32, adding bytes: Data) -> UInt32 {
    bytes.withUnsafeBytes { bytes in
      stride(from: 0, to: bytes.count, by: 1 << 30).reduce(earlier) { sum, start in
        UInt32(
          truncatingIfNeeded: Zlib.loaded?.crc32(
            UInt(sum), bytes.baseAddress?.advanced(by: start), UInt32(min(bytes.count - start, 1 << 30))) ?? 0
        )
      }
    }
  }

  static func end(checksum: UInt32) -> Data { withUnsafeBytes(of: checksum.bigEndian) { Data($0) } }
}
