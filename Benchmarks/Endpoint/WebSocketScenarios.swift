import BenchHarness
import Endpoint

extension EndpointBench {
  /// `ws-echo` has one message on its way on each of many sockets. The others have many on one.
  func measureEchoes() async throws {
    let (socketCount, inFlight) = job.work == "ws-echo" ? (job.concurrency, 1) : (1, job.concurrency)
    let sockets = try await openSockets(socketCount)
    _ = try await exchange(job.count / 10, on: sockets, inFlight: inFlight)
    let meter = Meter()
    let latencies = try await exchange(job.count, on: sockets, inFlight: inFlight)
    let unitsEach = job.work == "ws-bulk" ? Double(job.bytes) / 1_048_576 : 1
    meter.report(units: Double(latencies.count) * unitsEach, latencies: latencies)
  }

  /// Each socket has a task that waits for its next message. The CPU is for three idle seconds.
  func measureIdleSockets() async throws {
    let memory = Meter()
    let sockets = try await openSockets(job.count)
    _ = try await exchange(sockets.count, on: sockets, inFlight: 1)
    for socket in sockets {
      Task { Job.fail("an idle socket gave \(String(describing: try? await socket.receive()))") }
    }
    try await Task.sleep(for: .seconds(1))
    let meter = Meter()
    try await Task.sleep(for: .seconds(3))
    meter.report(units: 0, latencies: [0], growthSince: memory)
  }

  private func openSockets(_ count: Int) async throws -> [WebSocketConnection] {
    var sockets: [WebSocketConnection] = []
    for _ in 0..<count { sockets.append(try await controller.webSocket("echo")) }
    return sockets
  }

  private func exchange(_ count: Int, on sockets: [WebSocketConnection], inFlight: Int) async throws
    -> [Double]
  {
    try await withThrowingTaskGroup(of: [Double].self) { group in
      for socket in sockets {
        group.addTask { try await exchange(max(1, count / sockets.count), on: socket, inFlight: inFlight) }
      }
      return try await group.reduce(into: []) { $0 += $1 }
    }
  }

  private func exchange(_ count: Int, on socket: WebSocketConnection, inFlight: Int) async throws -> [Double]
  {
    let message: WebSocketConnection.Message =
      job.work == "ws-bulk"
      ? .binary(Data(repeating: 1, count: job.bytes)) : .text(String(repeating: "x", count: job.bytes))
    var times = [Double](repeating: 0, count: count)
    var sentCount = 0
    for index in times.indices {
      while sentCount < min(count, index + inFlight) {
        times[sentCount] = Meter.now
        try await socket.send(message)
        sentCount += 1
      }
      switch try await socket.receive() {
      case .text(let text): job.check(status: 200, length: text.utf8.count)
      case .binary(let data): job.check(status: 200, length: data.count)
      case nil: Job.fail("the socket was closed")
      }
      times[index] = Meter.now - times[index]
    }
    return times
  }
}
