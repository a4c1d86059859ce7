import EndpointCore

/// Collects a response's status line and headers from the lines that curl passes on.
package struct ResponseHead {
  /// Most libcurls take no more. It holds on the others too, so that the result is the same.
  static let maxBytes: Int = 300 << 10

  static var overCurlsLimit: TransportError {
    TransportError(
      kind: .tooLarge, message: "the headers are over \(maxBytes) bytes, which is the most that libcurl takes"
    )
  }

  static var unaskedTransferCoding: TransportError {
    TransportError(
      kind: .invalidResponse,
      message: "the response is compressed by a Transfer-Encoding, which was not asked for")
  }

  /// Zero until a status line has come.
  package private(set) var status: Int = 0
  package private(set) var version: WireVersion = .http1_1
  /// Whether the final response's blank line has come. Curl reports success without it.
  package private(set) var isComplete: Bool = false
  package private(set) var contentLength: Int64?
  private(set) var hasContentEncoding: Bool = false
  private var wire: [UInt8] = []
  private var trailerWire: [UInt8] = []
  private var byteCount: Int = 0
  private(set) var expectsStatusLine: Bool = true
  private let allowsSwitch: Bool

  /// With `allowsSwitch`, a 101 is a final status.
  package init(allowsSwitch: Bool = false) { self.allowsSwitch = allowsSwitch }

  package var headers: HeaderFields { HeaderFields(wire: wire) }
  var trailers: HeaderFields { HeaderFields(wire: trailerWire) }
  var isEmpty: Bool { byteCount == 0 }
  package var hasFinalStatus: Bool { status >= 200 || status == 101 }
  var isSwitch: Bool { isComplete && status == 101 }

  /// Takes one line with its line break. Trailers count toward the limit, and so do interim responses, which are dropped.
  package mutating func take(_ line: UnsafeBufferPointer<UInt8>, limit: Int) throws(TransportError) {
    byteCount += line.count
    guard byteCount <= min(limit, Self.maxBytes) else {
      guard limit < Self.maxBytes else { throw Self.overCurlsLimit }
      throw TransportError(
        kind: .tooLarge, message: "the headers are over \(limit) bytes. Raise maxHeaderBytes.")
    }
    guard line.last == 0x0A else { return }
    let text = UnsafeBufferPointer(
      rebasing: line.dropLast(line.count > 1 && line[line.count - 2] == "\r" ? 2 : 1))
    if isComplete {
      if !text.isEmpty { trailerWire += text + [UInt8(ascii: "\n")] }
    } else if expectsStatusLine {
      try takeStatusLine(text)
    } else if text.isEmpty {
      (isComplete, expectsStatusLine) = (hasFinalStatus, !hasFinalStatus)
    } else if hasFinalStatus {
      try takeField(text)
    }
  }

  private mutating func takeStatusLine(_ line: UnsafeBufferPointer<UInt8>) throws(TransportError) {
    let name = line.prefix { !$0.isBlank }
    let digits = line[name.endIndex...].drop { $0.isBlank }.prefix { !$0.isBlank }
    guard name.count > 5, digits.count == 3, let code = digits.decimalValue, code >= 100,
      code != 101 || allowsSwitch
    else {
      throw TransportError(
        kind: .invalidResponse, message: "the response's status line is malformed or switches protocols")
    }
    status = Int(code)
    version = line[5] != "1" ? .http2 : name.last == 0x30 ? .http1_0 : .http1_1
    expectsStatusLine = false
    wire.reserveCapacity(480)
  }

  private mutating func takeField(_ line: UnsafeBufferPointer<UInt8>) throws(TransportError) {
    if line[0].isBlank {
      // An obsolete folded line continues the one before (RFC 9112 §5.2).
      guard wire.popLast() != nil else { return }
      wire.append(0x20)
      wire += line.trimmingBlanks
    } else {
      if line.count > 15, line[14] == ":", line.prefix(14).equalsIgnoringCase("content-length".utf8) {
        try takeLength(line[15...])
      }
      if line.count > 17, line[16] == ":", line.prefix(16).equalsIgnoringCase("content-encoding".utf8) {
        hasContentEncoding = true
      }
      if line.count > 18, line[17] == ":", line.prefix(17).equalsIgnoringCase("transfer-encoding".utf8) {
        try Self.checkTransferCodings(line[18...])
      }
      wire += line
    }
    wire.append(0x0A)
  }

  /// We ask for none (RFC 9112 §7.4). Some libcurls would still inflate one, on the loop and without a limit.
  private static func checkTransferCodings(_ value: Slice<UnsafeBufferPointer<UInt8>>) throws(TransportError)
  {
    guard !ContentCoding.list(in: String(bytes: value)).isEmpty else { return }
    throw unaskedTransferCoding
  }

  /// Two lengths that differ mean that nobody knows where the body ends (RFC 9112 §6.3).
  private mutating func takeLength(_ value: Slice<UnsafeBufferPointer<UInt8>>) throws(TransportError) {
    var rest = value
    while !rest.isEmpty {
      let item = rest.prefix { $0 != "," }
      guard let length = item.trimmingBlanks.decimalValue, length == contentLength ?? length else {
        throw TransportError(
          kind: .invalidResponse, message: "the response's Content-Length is malformed or conflicting")
      }
      contentLength = length
      rest = rest.dropFirst(item.count + 1)
    }
  }
}
