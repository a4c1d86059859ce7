/// A compression that a response's `Content-Encoding` may name (RFC 9110 §8.4.1).
package enum ContentCoding: String, CaseIterable, Sendable {
  case deflate, gzip, zstd
  case brotli = "br"

  /// The `Accept-Encoding` to send: those whose library libcurl has loaded.
  package static let accepted: String = [deflate, gzip, brotli, zstd].filter(\.isAvailable).map(\.rawValue)
    .joined(separator: ", ")

  /// The codings of a header, in the order in which they were applied. Servers put all sorts there, such as a
  /// charset, so a name that we do not know is ignored.
  package static func list(in header: String) -> [ContentCoding] {
    header.utf8.split { $0 == "," }.compactMap { item in
      let name = String(bytes: Array(item).trimmingBlanks).lowercased()
      return ContentCoding(rawValue: name == "x-gzip" ? "gzip" : name)
    }
  }

  package var isAvailable: Bool {
    switch self {
    case .deflate, .gzip: Zlib.loaded != nil
    case .brotli: Brotli.loaded != nil
    case .zstd: Zstd.loaded != nil
    }
  }

  func makeDecompressor() throws(TransportError) -> any Decompressor {
    let decompressor: (any Decompressor)? =
      switch self {
      case .deflate, .gzip: Zlib.loaded.map { ZlibDecompressor($0, coding: self) }
      case .brotli: Brotli.loaded.flatMap(BrotliDecompressor.init)
      case .zstd: Zstd.loaded.flatMap(ZstdDecompressor.init)
      }
    if let decompressor { return decompressor }
    guard !isAvailable else { throw outOfMemory }
    throw TransportError(
      kind: .invalidResponse,
      message:
        "the body is compressed with \(rawValue), which this libcurl was built without. Set decompresses to false to get its bytes."
    )
  }

  var outOfMemory: TransportError {
    TransportError(kind: .resources, message: "there is no memory to decompress \(rawValue)")
  }

  func damaged(_ reason: String) -> TransportError {
    TransportError(
      kind: .invalidResponse,
      message: "the body is not valid \(rawValue): \(reason). Set decompresses to false to get its bytes.")
  }
}

/// Undoes one coding, a little at a time.
protocol Decompressor: AnyObject {
  /// Takes bytes from the front of `input` and fills the front of `output`, and moves both past them.
  func run(_ input: inout UnsafeRawBufferPointer, _ output: inout UnsafeMutableRawBufferPointer)
    throws(TransportError)

  /// Whether the input may end here.
  var isComplete: Bool { get }
}

extension HeaderFields {
  package var contentCodings: [ContentCoding] { self["Content-Encoding"].map(ContentCoding.list) ?? [] }
}

extension HeaderFields {
  package var hasContentCoding: Bool { !contentCodings.isEmpty }
}
