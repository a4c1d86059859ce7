/// SHA-256 (FIPS 180-4), for names that must not give away what they stand for. The core does not link OpenSSL.
package enum SHA256 {
  /// The fractions of the cube roots of the first 64 primes.
  private static let roundConstants: [UInt32] = fractions(ofRoot: 3, count: 64)
  /// The same of the square roots of the first eight.
  private static let initialState: SIMD8<UInt32> = SIMD8(fractions(ofRoot: 2, count: 8))

  package static func hex(of message: some Collection<UInt8>) -> String {
    message.withContiguousStorageIfAvailable(hex(ofBuffer:))
      ?? Array(message).withUnsafeBufferPointer(hex(ofBuffer:))
  }

  private static func hex(ofBuffer message: UnsafeBufferPointer<UInt8>) -> String {
    let count = message.count
    return withUnsafeTemporaryAllocation(of: UInt8.self, capacity: (count + 72) / 64 * 64) { padded in
      padded.initialize(repeating: 0)
      padded[padded.update(fromContentsOf: message)] = 0x80
      UnsafeMutableRawBufferPointer(padded).storeBytes(
        of: UInt64(count * 8).bigEndian, toByteOffset: padded.count - 8, as: UInt64.self)
      return hex(ofPadded: UnsafeRawBufferPointer(padded))
    }
  }

  private static func hex(ofPadded bytes: UnsafeRawBufferPointer) -> String {
    var state = initialState
    withUnsafeTemporaryAllocation(of: UInt32.self, capacity: 64) { words in
      words.initialize(repeating: 0)
      for start in stride(from: 0, to: bytes.count, by: 64) {
        for index in 0..<16 {
          words[index] = UInt32(
            bigEndian: bytes.loadUnaligned(fromByteOffset: start + 4 * index, as: UInt32.self))
        }
        mix(words, into: &state)
      }
    }
    return withUnsafeBytes(of: SIMD8<UInt32>(state.indices.lazy.map { state[$0].bigEndian })) { $0.hex }
  }

  /// Each part is preceded by its length, so that no two lists give the same bytes.
  static func hex(ofParts parts: [String]) -> String {
    hex(of: parts.map { "\($0.utf8.count) \($0)" }.joined().utf8)
  }

  private static func mix(_ words: UnsafeMutableBufferPointer<UInt32>, into state: inout SIMD8<UInt32>) {
    for index in 16..<64 {
      let (early, late) = (words[index - 15], words[index - 2])
      words[index] =
        words[index - 16] &+ words[index - 7] &+ (turn(early, 7) ^ turn(early, 18) ^ early >> 3)
        &+ (turn(late, 17) ^ turn(late, 19) ^ late >> 10)
    }
    var (a, b, c, d, e, f, g, h) = (
      state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
    )
    for round in 0..<64 {
      let choice: UInt32 = e & f ^ ~e & g
      let first: UInt32 =
        h &+ (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) &+ choice &+ roundConstants[round] &+ words[round]
      let majority: UInt32 = a & b ^ a & c ^ b & c
      let second: UInt32 = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) &+ majority
      (a, b, c, d, e, f, g, h) = (first &+ second, a, b, c, d &+ first, e, f, g)
    }
    state &+= SIMD8(a, b, c, d, e, f, g, h)
  }

  private static func turn(_ word: UInt32, _ count: UInt32) -> UInt32 {
    word &>> count | word &<< (32 - count)
  }

  /// The first 32 bits after the point, found bit by bit in whole numbers.
  private static func fractions(ofRoot degree: Int, count: Int) -> [UInt32] {
    let primes = (2...311).filter { number in !(2..<number).contains { number % $0 == 0 } }
    return primes.prefix(count).map { prime in
      let root = (0..<36).reversed().reduce(0 as UInt128) { root, bit in
        let guess = root | 1 << bit
        return repeatElement(guess, count: degree).reduce(1, *) <= UInt128(prime) << (32 * degree)
          ? guess : root
      }
      return UInt32(truncatingIfNeeded: root)
    }
  }
}

extension Collection<UInt8> {
  /// Two lower-case digits for each byte.
  package var hex: String {
    String(unsafeUninitializedCapacity: 2 * count) { digits in
      for (index, byte) in enumerated() {
        digits[2 * index] = (byte >> 4) + (byte >> 4 < 10 ? 0x30 : 0x57)
        digits[2 * index + 1] = (byte & 15) + (byte & 15 < 10 ? 0x30 : 0x57)
      }
      return 2 * count
    }
  }
}
