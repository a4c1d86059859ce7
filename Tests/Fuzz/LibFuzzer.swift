import Foundation
import TestSupport

private let chosen = FuzzTarget(rawValue: ProcessInfo.processInfo.environment["FUZZ_TARGET"] ?? "")!

/// Puts the target's seed into the corpus.
@_cdecl("LLVMFuzzerInitialize")
public func startFuzzing(_ count: UnsafeMutableRawPointer, _ arguments: UnsafeMutableRawPointer) -> Int32 {
  try! chosen.seed.write(
    to: URL(fileURLWithPath: ProcessInfo.processInfo.environment["FUZZ_CORPUS"]!) / "seed")
  return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzOnce(_ bytes: UnsafeRawPointer, _ count: Int) -> Int32 {
  try! chosen.run(Data(bytes: bytes, count: count))
  return 0
}
