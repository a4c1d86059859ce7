import Endpoint
import TestSupport

/// What the servers serve. Its bytes say which version of which resource they are, and for whom.
struct Document: Codable, Hashable {
  let number: Int
  let tenant: Int
  let version: Int

  var bytes: Data {
    let filler = String(repeating: "\(number)\(tenant)\(version % 100 + 100)", count: 800)
    return #"{"number":\#(number),"tenant":\#(tenant),"version":\#(version),"filler":"\#(filler)"}"#.bytes
  }

  /// In the zlib format, as one stored block (RFC 1950, RFC 1951 §3.2.4).
  var deflated: Data {
    let bytes = bytes
    let (low, high) = bytes.reduce((UInt32(1), UInt32(0))) { sums, byte in
      let low = (sums.0 + UInt32(byte)) % 65521
      return (low, (sums.1 + low) % 65521)
    }
    let lengths = [UInt16(bytes.count).littleEndian, ~UInt16(bytes.count).littleEndian]
    return [0x78, 0x01, 0x01] + lengths.withUnsafeBytes { Data($0) } + bytes
      + withUnsafeBytes(of: (high << 16 | low).bigEndian) { Data($0) }
  }
}

extension Document {
  /// Nil unless the bytes are one whole document.
  init?(whole bytes: Data) {
    guard let document = try? JSONDecoder().decode(Document.self, from: bytes), document.bytes == bytes else {
      return nil
    }
    self = document
  }

  /// A checksum that any whole version passes.
  struct Verifier: DownloadVerifier, DownloadCheck {
    var bytes = Data()

    func makeCheck() -> any DownloadCheck { self }
    mutating func update(with more: UnsafeRawBufferPointer) { bytes += more }
    func finish() throws { if Document(whole: bytes) == nil { throw TestFailure("not a document") } }
  }
}
