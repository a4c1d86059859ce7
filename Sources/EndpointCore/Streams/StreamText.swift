import Foundation

/// Turns a stream's chunks into UTF-8, by the rule of a whole body: its byte-order mark, or else its charset.
struct StreamText {
  private let stated: Charset?
  private let isJSON: Bool
  /// The first bytes, until they show whether there is a mark.
  private var start: Data? = Data()
  private var converter: TextConverter?
  /// Set at a byte that does not fit. The text before it is still given.
  private(set) var failure: TransportError?

  init(stated: Charset?, isJSON: Bool) {
    self.stated = stated
    self.isJSON = isJSON
  }

  /// Nil is the end of the body.
  mutating func convert(_ chunk: Data?) -> Data {
    var data = chunk ?? Data()
    if let held = start.take().map({ $0 + data }) {
      guard chunk == nil || !(Charset.isStartOfMark(held) || (isJSON && held.count < 2)) else {
        start = held
        return Data()
      }
      // JSON is often mislabelled, so each line is tried as UTF-8 first. Only a wide form needs converting to be split.
      let isWide = held.prefix(2).contains(0)
      let (charset, body) = Charset.takingMark(
        from: held, orElse: !isJSON ? stated : isWide ? stated ?? Charset(named: "utf-16") : nil)
      converter = charset.flatMap { TextConverter(from: $0, firstByte: body.first) }
      data = body
    }
    guard let converter else { return data }
    var text: [UInt8] = []
    do { try converter.convert(data, isLast: chunk == nil, into: &text) } catch {
      failure = TransportError(kind: .invalidResponse, message: error.message)
    }
    return Data(text)
  }
}
