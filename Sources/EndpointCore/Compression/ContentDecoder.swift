/// Undoes a body's codings in steps of bounded work and memory. It reads no clock, and waits for nothing.
///
/// The codings form a chain of layers. A step runs the last layer that has anything to do, so no layer ever holds
/// more than one step's output of the layer before it.
package struct ContentDecoder {
  package enum Step {
    case output
    /// Work was done, and nothing has come of it yet.
    case working
    case needsInput
  }

  private struct Layer {
    let coding: ContentCoding
    let decompressor: any Decompressor
    var input: [UInt8] = []
    var offset: Int = 0
    /// Whether its last run filled the output, so that more may come without input.
    var mayHaveMore: Bool = false

    var hasWork: Bool { offset < input.count || mayHaveMore }
  }

  private static let maxLayers: Int = 5
  private static let bytesPerStep: Int = 128 << 10
  /// What a layer may pass to the next, beyond twice the body that comes of it.
  private static let maxFruitlessBytes: Int = 16 << 20
  private var layers: [Layer] = []
  private var innerByteCount: Int = 0
  package private(set) var outputByteCount: Int = 0

  package init(_ codings: [ContentCoding]) throws(TransportError) {
    guard codings.count <= Self.maxLayers else {
      throw TransportError(
        kind: .tooLarge,
        message: "the body is compressed \(codings.count) times over, and the limit is \(Self.maxLayers)")
    }
    for coding in codings.reversed() {
      layers.append(Layer(coding: coding, decompressor: try coding.makeDecompressor()))
    }
  }

  /// Call it when a step needs input. It takes the bytes, and leaves a spent buffer in their place.
  package mutating func feed(_ bytes: inout [UInt8]) {
    swap(&layers[0].input, &bytes)
    layers[0].offset = 0
  }

  package mutating func step(into chunk: inout [UInt8]) throws(TransportError) -> Step {
    guard let index = layers.lastIndex(where: \.hasWork) else { return .needsInput }
    let output = try Self.run(&layers[index])
    guard index == layers.count - 1 else {
      innerByteCount += output.count
      guard (innerByteCount - Self.maxFruitlessBytes) / (2 * layers.count) <= outputByteCount else {
        throw TransportError(
          kind: .tooLarge,
          message:
            "the body's stacked codings inflate to over \(Self.maxFruitlessBytes) bytes that hold next to nothing"
        )
      }
      layers[index + 1].input = output
      layers[index + 1].offset = 0
      return .working
    }
    chunk = output
    outputByteCount += output.count
    return output.isEmpty ? .working : .output
  }

  /// Call it when a step needs input, and there is no more.
  package func finish() throws(TransportError) {
    guard let cut = layers.first(where: { !$0.decompressor.isComplete }) else { return }
    throw TransportError(
      kind: .interrupted, message: "the response was cut short: its \(cut.coding.rawValue) stream has no end")
  }

  private static func run(_ layer: inout Layer) throws(TransportError) -> [UInt8] {
    var failure: TransportError?
    var taken = 0
    let output = [UInt8](unsafeUninitializedCapacity: bytesPerStep) { buffer, count in
      layer.input.withUnsafeBytes { all in
        var input = UnsafeRawBufferPointer(rebasing: all.dropFirst(layer.offset).prefix(bytesPerStep))
        var output = UnsafeMutableRawBufferPointer(start: buffer.baseAddress, count: bytesPerStep)
        let offered = input.count
        do throws(TransportError) { try layer.decompressor.run(&input, &output) } catch { failure = error }
        taken = offered - input.count
        count = bytesPerStep - output.count
      }
    }
    if let failure { throw failure }
    layer.offset += taken
    layer.mayHaveMore = output.count == bytesPerStep
    return output
  }
}
