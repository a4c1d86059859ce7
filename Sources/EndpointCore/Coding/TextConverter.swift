import Foundation

/// Turns text in another charset into UTF-8, whole or as it arrives.
final class TextConverter {
  /// The characters of windows-1252 from 0x80 to 0x9F. Text that claims Latin-1 and has those bytes means these.
  private static let windowsRange: [Unicode.Scalar] = Array(
    "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ".unicodeScalars)
  /// Names that iconv lacks, or that in practice stand for a superset.
  private static let aliases: [String: String] = [
    "shift_jis": "cp932", "shift-jis": "cp932", "sjis": "cp932", "x-sjis": "cp932", "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc-kr": "cp949", "ks_c_5601-1987": "cp949", "unicode": "utf-16", "utf16": "utf-16",
  ]
  private static let latinNames: Set<String> = [
    "iso-8859-1", "iso8859-1", "iso_8859-1", "latin1", "latin-1", "windows-1252", "cp1252",
  ]

  private let name: String
  /// Nil for Latin-1.
  private let descriptor: iconv_t?
  /// The start of a character whose rest has not come.
  private var pending: [CChar] = []
  private var convertedCount: Int = 0

  /// Nil if the system does not know the charset.
  init?(from charset: Charset, firstByte: UInt8?) {
    name = charset.name
    guard !Self.latinNames.contains(name) else {
      descriptor = nil
      return
    }
    var source = Self.aliases[name] ?? name
    if source == "utf-16" || source == "utf-32" { source += firstByte == 0 ? "be" : "le" }
    // A slash would pass options to iconv.
    guard source.isToken, let opened = iconv_open("UTF-8", source), Int(bitPattern: opened) != -1 else {
      return nil
    }
    descriptor = opened
  }

  deinit { if let descriptor { iconv_close(descriptor) } }

  /// After a failure, `output` has the text before the bad byte.
  func convert(_ data: Data, isLast: Bool, into output: inout [UInt8]) throws(Rejection) {
    guard let descriptor else {
      for byte in data {
        output +=
          ((0x80..<0xA0).contains(byte) ? Self.windowsRange[Int(byte - 0x80)] : Unicode.Scalar(byte)).utf8
      }
      return
    }
    var input = pending + data.lazy.map { CChar(truncatingIfNeeded: $0) }
    var left = input.count
    let code = input.withUnsafeMutableBufferPointer { input in
      var next = input.baseAddress
      return left == 0 ? 0 : Self.run(into: &output) { iconv(descriptor, &next, &left, $0, $1) }
    }
    convertedCount += input.count - left
    pending = input.suffix(left)
    guard code == 0 || (code == EINVAL && !isLast) else {
      throw Charset.failure("the body is not \(name) at byte \(convertedCount)")
    }
    // Some converters hold a character back until they are told that no accent follows.
    if isLast { _ = Self.run(into: &output) { iconv(descriptor, nil, nil, $0, $1) } }
  }

  /// Repeats a call of iconv for as long as it fills a block. Returns its error's code, or zero.
  private static func run(
    into output: inout [UInt8],
    _ call: (UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>, UnsafeMutablePointer<Int>) -> Int
  ) -> Int32 {
    withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16 << 10) { block in
      var code = E2BIG
      while code == E2BIG {
        var (target, room) = (block.baseAddress, block.count)
        code = call(&target, &room) == -1 ? errno : 0
        output += UnsafeRawBufferPointer(block).dropLast(room)
      }
      return code
    }
  }
}
