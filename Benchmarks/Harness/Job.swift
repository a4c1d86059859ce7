import Foundation

/// One run of one contender. docs/operating/performance.md describes the arguments and the output.
package struct Job: Sendable {
  package let work: String
  package let url: URL
  package let count: Int
  package let concurrency: Int
  package let bytes: Int
  package let authority: String
  package let destination: URL

  package init() {
    let words = CommandLine.arguments
    guard words.count == 8, let url = URL(string: words[2]), let count = Int(words[3]),
      let concurrency = Int(words[4]),
      let bytes = Int(words[5]), count >= concurrency, concurrency > 0
    else { Self.fail("usage: WORK URL COUNT CONCURRENCY BYTES CA_FILE DESTINATION") }
    (work, self.url, self.count, self.concurrency, self.bytes) = (words[1], url, count, concurrency, bytes)
    (authority, destination) = (words[6], URL(fileURLWithPath: words[7]))
  }

  package static func fail(_ message: String) -> Never {
    FileHandle.standardError.write(Data((message + "\n").utf8))
    exit(1)
  }

  /// Tells the script that this contender cannot do this work.
  package static func decline() -> Never { exit(3) }

  package func check(status: Int, length: Int) {
    if status != 200 || length != bytes {
      Self.fail("got \(status) with \(length) bytes, not 200 with \(bytes)")
    }
  }

  /// Warms up, then times `count` requests from `concurrency` tasks. Each gets a number of its own.
  package func measure(_ request: @escaping @Sendable (Int) async throws -> Void) async throws {
    _ = try await run(count / 10, request)
    let meter = Meter()
    let latencies = try await run(count, request)
    meter.report(units: Double(latencies.count), latencies: latencies)
  }

  /// Makes one request, which may leave a TLS session behind, and then times `count` at once.
  package func measureSurge(_ request: @escaping @Sendable (Int) async throws -> Void) async throws {
    try await request(0)
    try await measureOnce(request)
  }

  /// Times `count` requests, with no warming up.
  package func measureOnce(_ request: @escaping @Sendable (Int) async throws -> Void) async throws {
    let meter = Meter()
    let latencies = try await run(count, request)
    meter.report(units: Double(latencies.count), latencies: latencies)
  }

  /// Times one download to the destination.
  package func measureDownload(_ download: () async throws -> Int) async throws {
    let meter = Meter()
    let status = try await download()
    meter.report(units: Double(bytes) / 1_048_576, latencies: [meter.microseconds])
    check(status: status, length: try destination.resourceValues(forKeys: [.fileSizeKey]).fileSize ?? -1)
  }

  private func run(_ count: Int, _ request: @escaping @Sendable (Int) async throws -> Void) async throws
    -> [Double]
  {
    try await withThrowingTaskGroup(of: [Double].self) { group in
      for lane in 0..<concurrency {
        group.addTask {
          var latencies = [Double](repeating: 0, count: max(1, count / concurrency))
          for index in latencies.indices {
            let start = Meter.now
            try await request(index * concurrency + lane)
            latencies[index] = Meter.now - start
          }
          return latencies
        }
      }
      return try await group.reduce([], +)
    }
  }
}
