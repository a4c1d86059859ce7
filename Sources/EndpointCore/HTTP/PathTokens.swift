/// Finds what looks like a token in a URL's path, as a webhook has. UUIDs, hexadecimal digests and words do not.
package enum PathTokens {
  private static let shortestRun: Int = 20

  package static func find(in path: String) -> [String] {
    pieces(in: Array(path.utf8)).map { String(bytes: $0) }
  }

  static func masked(_ path: String) -> String {
    guard path.utf8.count >= shortestRun else { return path }
    var bytes = Array(path.utf8)
    for piece in pieces(in: bytes).reversed() {
      bytes.replaceSubrange(piece.indices, with: redactionMask.utf8)
    }
    return String(bytes: bytes)
  }

  private static func pieces(in bytes: [UInt8]) -> [ArraySlice<UInt8>] {
    bytes.indices.split { !isInToken(bytes[$0...]) }.map { bytes[$0] }.filter { piece in
      piece.split { !$0.isLetter && !$0.isDigit }.contains(where: isRandom) || isBase64(piece)
    }
  }

  /// Base64 has a few signs, which a path may escape.
  private static func isInToken(_ rest: ArraySlice<UInt8>) -> Bool {
    rest.first.map { $0.isLetter || $0.isDigit || "-_+".utf8.contains($0) } == true
      || ["%2B", "%2F", "%3D"].contains { rest.prefix(3).equalsIgnoringCase($0.utf8) }
  }

  /// Its signs break it into short runs, but case and digits change far more often than in words.
  private static func isBase64(_ piece: ArraySlice<UInt8>) -> Bool {
    let changes = zip(piece, piece.dropFirst()).count { left, right in
      (isLower(left) && isUpper(right)) || (left.isLetter && right.isDigit)
        || (left.isDigit && right.isLetter)
    }
    return piece.count >= shortestRun && changes >= piece.count / 8 && !isCamelCase(piece)
      && min(piece.count(where: isUpper), piece.count(where: isLower)) >= piece.count / 6
  }

  private static func isRandom(_ run: ArraySlice<UInt8>) -> Bool {
    guard run.count >= shortestRun, run.contains(where: { $0.hexValue == nil }), !isCamelCase(run) else {
      return false
    }
    return run.contains(where: \.isDigit) || hasMixedCase(run)
  }

  private static func hasMixedCase(_ bytes: ArraySlice<UInt8>) -> Bool {
    min(bytes.count(where: isUpper), bytes.count(where: isLower)) >= bytes.count / 4
  }

  /// Such as `CreateMultipartUploadV2`: each capital but the last starts a word.
  private static func isCamelCase(_ run: ArraySlice<UInt8>) -> Bool {
    let capitals = run.indices.filter { isUpper(run[$0]) }
    return capitals.count > 1 && run.split { !$0.isDigit }.count <= 1
      && capitals.dropLast().allSatisfy { run[($0 + 1)...].prefix(2).count(where: isLower) == 2 }
  }

  private static func isUpper(_ byte: UInt8) -> Bool { byte != byte.asciiLowercased }
  private static func isLower(_ byte: UInt8) -> Bool { byte.isLetter && !isUpper(byte) }
}
