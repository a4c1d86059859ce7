import BenchHarness
import Endpoint
import Synchronization

/// The works that only Endpoint is put through.
extension EndpointBench {
  private static let heldCount: Int = 5000

  /// nginx keeps these long polls waiting. They go to the same origin as the load, which is the hard case.
  private func holdConnections() async throws {
    for _ in 0...Self.heldCount {
      Task {
        try await controller.load(
          Endpoint<Data>(pathPrefix: "held", options: .init(timeouts: .init(firstByte: Timeouts.never))))
      }
    }
    for _ in 0..<600 where transport.statistics.connectionsMade < Self.heldCount {
      try await Task.sleep(for: .milliseconds(50))
    }
    try await Task.sleep(for: .seconds(1))
  }

  private func checkStillHeld() {
    if transport.statistics.inFlight < Self.heldCount {
      Job.fail("the connections were not held: \(transport.statistics)")
    }
  }

  func measureBesideHeldConnections() async throws {
    try await holdConnections()
    try await job.measure(get)
    checkStillHeld()
  }

  /// The CPU column is for three idle seconds.
  func measureIdleCPU() async throws {
    try await holdConnections()
    let meter = Meter()
    try await Task.sleep(for: .seconds(3))
    meter.report(units: 0, latencies: [0])
    checkStillHeld()
  }

  func measureFirstRequest() async throws {
    let meter = Meter()
    try await get()
    meter.report(units: 1, latencies: [meter.microseconds])
  }

  func measureUploads() async throws {
    let body = Data(repeating: 1, count: job.bytes)
    try await job.measure { _ in
      try await controller.load(Endpoint<Data>(pathPrefix: path, method: .put, body: body))
    }
  }

  /// A call has left an idle connection behind.
  func measureFirstStream() async throws {
    try await get()
    try await Task.sleep(for: .milliseconds(100))
    let meter = Meter()
    let length = try await controller.stream("\(path)").reduce(0) { $0 + $1.count }
    meter.report(units: 1, latencies: [meter.microseconds])
    job.check(status: 200, length: length)
  }

  /// Loads JSON whose last number does not fit. `misfit-plain` leaves the error as `JSONDecoder` gives it.
  func measureMisfitNumber() async throws {
    struct Row: Decodable { let id: Int }
    try await job.measure { _ in
      do {
        if job.work == "misfit" {
          try await controller.load(CodableEndpoint<[Row]>(pathPrefix: path))
        } else {
          _ = try JSONDecoder().decode(
            [Row].self, from: await controller.load(Endpoint<Data>(pathPrefix: path)))
        }
        Job.fail("the number was taken")
      } catch {
        if job.work == "misfit" && !"\(error)".contains("].id") { Job.fail("no place is named in: \(error)") }
      }
    }
  }

  /// One request a second, so that each finds the TLS files due for a check.
  func measureQuietRequests() async throws {
    try await get()
    try await Task.sleep(for: .seconds(2))
    let meter = Meter()
    var latencies: [Double] = []
    for _ in 0..<job.count {
      try await Task.sleep(for: .seconds(1))
      let start = Meter.now
      try await get()
      latencies.append(Meter.now - start)
    }
    meter.report(units: Double(job.count), latencies: latencies)
  }

  /// All loads are submitted before the first is awaited.
  func measureBurst() async throws {
    try await get()
    let meter = Meter()
    let tasks = (0..<job.count).map { _ in Task { try await get() } }
    for task in tasks { try await task.value }
    meter.report(units: Double(job.count), latencies: Array(repeating: 0, count: job.count))
  }

  /// Small loads from a thread of their own, as on one core the parse occupies the only pool thread.
  /// The p99 column holds the slowest of them.
  func measureBesideBlockingWork() async throws {
    struct Row: Decodable { let id: Int }
    try await get()
    let isDone = Mutex(false)
    let meter = Meter()
    async let latencies = withCheckedContinuation { continuation in
      Thread.detachNewThread {
        var latencies: [Double] = []
        repeat {
          let start = Meter.now
          controller.load(Endpoint<Data>(pathPrefix: path), synchronous: true) {
            job.check(status: 200, length: (try? $0.get().count) ?? -1)
          }
          latencies.append(Meter.now - start)
          usleep(1000)
        } while !isDone.withLock({ $0 })
        continuation.resume(returning: latencies.sorted())
      }
    }
    await Task.yield()
    if job.work == "big-parse" {
      try await controller.load(CodableEndpoint<[Row]>(pathPrefix: "rows.json"))
    } else if job.work == "flood" {
      try await endureFlood()
    } else {
      try await controller.load(
        FileDownloadEndpoint(destination: job.destination, pathPrefix: "rows.json", verify: SlowDisk()))
    }
    isDone.withLock { $0 = true }
    let sorted = await latencies
    meter.report(
      units: Double(sorted.count),
      latencies: [sorted[sorted.count / 2], sorted[sorted.count / 2], sorted[sorted.count - 1]])
  }

  /// Loads for a second from a peer that sends one-byte chunks as fast as it can.
  private func endureFlood() async throws {
    let (listener, address) = try Self.listen(backlog: 1)
    Thread.detachNewThread {
      let peer = accept(listener, nil, nil)
      let chunks = Array(String(repeating: "1\r\nx\r\n", count: 100_000).utf8)
      var next = Array("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".utf8)
      while send(peer, next, next.count, Int32(MSG_NOSIGNAL)) == next.count { next = chunks }
    }
    let options = TransferOptions(timeouts: Timeouts(total: .seconds(1)), maxBodyBytes: .max)
    do {
      try await controller.load(Endpoint<Data>(serverUrl: URL(string: "http://\(address)"), options: options))
      Job.fail("the flood ended by itself")
    } catch let error as TransportError where error.timeout == .total {}
  }

  /// The latency columns hold how late the timers fired.
  func measureTimers() async throws {
    let limit = Duration.milliseconds(50)
    let (deaf, full) = (try Self.listen(backlog: 4096).address, try Self.listen(backlog: 0).address)
    let single = Controller(transport: CurlTransport(maxConnectionsPerHost: 1))
    // This takes the one place in `single`, and in the backlog of `full`, so that later SYNs are dropped.
    Task { try await single.load(Endpoint<Data>(serverUrl: URL(string: "http://\(full)"))) }
    try await Task.sleep(for: limit)
    let cases: [(Timeouts.Phase, String, Timeouts)] = [
      (.queue, "http://\(full)", Timeouts(queue: limit)),
      (.connect, "http://\(full)", Timeouts(connect: limit)),
      (.tlsHandshake, "https://\(deaf)", Timeouts(tlsHandshake: limit)),
      (.firstByte, "http://\(deaf)", Timeouts(firstByte: limit)),
      (.total, "http://\(deaf)", Timeouts(total: limit)), (.idle, "http://\(deaf)", Timeouts(idle: limit)),
    ]
    let meter = Meter()
    var lateness: [Double] = []
    for index in 0..<job.count {
      let (phase, url, timeouts) = cases[index % cases.count]
      let endpoint = Endpoint<Data>(
        serverUrl: URL(string: url), method: .put,
        upload: phase == .idle ? .stream(AsyncStream<Data> { _ in }) : nil,
        options: TransferOptions(timeouts: timeouts, tls: TLSOptions(trust: .file(job.authority))))
      let start = Meter.now
      do {
        try await (phase == .queue ? single : controller).load(endpoint)
      } catch let error as TransportError where error.timeout == phase {
        lateness.append(Meter.now - start - 50_000)
      }
    }
    meter.report(units: 0, latencies: lateness)
  }

  /// A loopback socket that accepts nothing by itself.
  private static func listen(backlog: Int32) throws -> (socket: Int32, address: String) {
    let descriptor = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
    var address = sockaddr_in()
    (address.sin_family, address.sin_addr.s_addr) = (sa_family_t(AF_INET), UInt32(0x7F00_0001).bigEndian)
    var size = socklen_t(MemoryLayout<sockaddr_in>.size)
    withUnsafeMutablePointer(to: &address) { pointer in
      let generic = UnsafeMutableRawPointer(pointer).assumingMemoryBound(to: sockaddr.self)
      guard bind(descriptor, generic, size) == 0, Glibc.listen(descriptor, backlog) == 0,
        getsockname(descriptor, generic, &size) == 0
      else { Job.fail("cannot listen") }
    }
    return (descriptor, "127.0.0.1:\(UInt16(bigEndian: address.sin_port))")
  }
}

/// Blocks the thread that writes the file for 200 ms at each write, as a slow disk would.
private struct SlowDisk: DownloadVerifier, DownloadCheck {
  func makeCheck() -> any DownloadCheck { self }
  func update(with bytes: UnsafeRawBufferPointer) { usleep(200_000) }
  func finish() {}
}
