final class BrotliDecompressor: Decompressor {
  private static let failed: Int32 = 0
  private static let finished: Int32 = 1
  private let brotli: Brotli
  private let state: OpaquePointer
  private var hasStarted: Bool = false
  private var hasFinished: Bool = false

  init?(_ brotli: Brotli) {
    guard let state = brotli.create(nil, nil, nil) else { return nil }
    self.brotli = brotli
    self.state = state
  }

  deinit { brotli.destroy(state) }

  var isComplete: Bool { hasFinished || !hasStarted }

  func run(_ input: inout UnsafeRawBufferPointer, _ output: inout UnsafeMutableRawBufferPointer)
    throws(TransportError)
  {
    hasStarted = hasStarted || !input.isEmpty
    if !hasFinished {
      var inputCount = input.count
      var inputStart = input.baseAddress
      var outputCount = output.count
      var outputStart = output.baseAddress
      let result = brotli.decompress(state, &inputCount, &inputStart, &outputCount, &outputStart, nil)
      guard result != Self.failed else { throw ContentCoding.brotli.damaged("it is damaged") }
      hasFinished = result == Self.finished
      input = UnsafeRawBufferPointer(rebasing: input.suffix(inputCount))
      output = UnsafeMutableRawBufferPointer(rebasing: output.suffix(outputCount))
    }
    if hasFinished && !input.isEmpty { throw ContentCoding.brotli.damaged("other bytes follow its end") }
  }
}
