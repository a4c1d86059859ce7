import BenchHarness
import Endpoint

/// Reading a flood of small elements, from a plain task or, with the suffix `-actor`, from the main actor.
extension EndpointBench {
  func measureSequence() async throws {
    let meter = Meter()
    let count = job.work.hasSuffix("-actor") ? try await readOnMainActor() : try await read()
    meter.report(units: Double(count), latencies: [meter.microseconds])
    if count != job.count { Job.fail("got \(count) elements, not \(job.count)") }
  }

  @MainActor private func readOnMainActor() async throws -> Int { try await read() }

  private nonisolated(nonsending) func read() async throws -> Int {
    var count = 0
    switch job.work.replacing("-actor", with: "") {
    case "read-events":
      for try await event in try await controller.stream("\(path)").serverSentEvents
      where event.data.utf8.count == job.bytes { count += 1 }
    case "read-lines":
      for try await line in try await controller.stream("\(path)").lines where !line.isEmpty { count += 1 }
    case "read-chunks":
      for try await chunk in try await controller.stream("\(path)") { count += chunk.count }
      count /= "data: \n\n".count + job.bytes
    case "read-messages":
      let socket = try await controller.webSocket("echo")
      let message = WebSocketConnection.Message.text(String(repeating: "x", count: job.bytes))
      Task.detached { for _ in 0..<job.count { try await socket.send(message) } }
      for try await _ in socket {
        count += 1
        if count == job.count { break }
      }
    default:
      var parser = PlainEventParser()
      for try await chunk in try await controller.stream("\(path)") {
        parser.feed(chunk) { if $0.utf8.count == job.bytes { count += 1 } }
      }
    }
    return count
  }
}

/// The least that gives each event's data as text. It knows only LF and `data`, and has no limits.
private struct PlainEventParser {
  private var rest: [UInt8] = []
  private var data: String?

  mutating func feed(_ chunk: Data, to emit: (String) -> Void) {
    let bytes = rest + chunk
    rest = bytes.withUnsafeBufferPointer { bytes in
      var start = 0
      while let end = bytes.nextIndex(of: 0x0A, from: start) {
        if end == start, let data = data.take() { emit(data) }
        if bytes[start..<end].starts(with: "data: ".utf8) {
          data = String(decoding: UnsafeBufferPointer(rebasing: bytes[(start + 6)..<end]), as: UTF8.self)
        }
        start = end + 1
      }
      return Array(bytes[start...])
    }
  }
}
