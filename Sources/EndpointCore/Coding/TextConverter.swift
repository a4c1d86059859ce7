import Foundation

/// Turns text in another charset into UTF-8, whole or as it arrives.
final class TextConverter {
  private let name: String
  private let descriptor: iconv_t
  /// The start of a character whose rest has not come.
  private var pending: [CChar] = []
  private var convertedCount: Int = 0

  /// Nil if the system does not know the charset.
  init?(from charset: Charset, firstByte: UInt8?) {
    name = charset.name
    // Without a byte-order mark, iconv would read big-endian text as other characters.
    let source = name + ((name == "utf-16" || name == "utf-32") && firstByte == 0 ? "be" : "")
    // A slash would pass options to iconv.
    guard source.isToken, let opened = iconv_open("UTF-8", source), Int(bitPattern: opened) != -1 else {
      return nil
    }
    descriptor = opened
  }

  deinit { iconv_close(descriptor) }

  /// After a failure, `output` has the text before the bad byte.
  func convert(_ data: Data, isLast: Bool, into output: inout [UInt8]) throws(Rejection) {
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
