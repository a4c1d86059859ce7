import Endpoint
import ServerSupport
import TestSupport

/// Sends a seeded mix of good and doomed requests, while certificates rotate and transports shut down.
///
/// Usage: endpoint-storm COUNT SEED, with the test servers running.
@main
struct Storm: Sendable {
  static let workers = 48
  static let requestsPerTransport = 5000

  let mix: RequestMix
  let secrets = try! Fixtures.newFolder()
  let started = Shared(0)
  let outcomes = Shared<[String: Int]>([:])
  let current = Shared<CurlTransport?>(nil)

  static func main() async throws {
    guard CommandLine.arguments.count == 3, let count = Int(CommandLine.arguments[1]),
      let seed = UInt64(CommandLine.arguments[2])
    else { throw TestFailure("usage: endpoint-storm COUNT SEED") }
    let storm = Storm(mix: try RequestMix(count: count))
    try storm.rotate(to: "alice")
    let rotation = Task {
      for round in 0... {
        try await pause(0.7)
        try storm.rotate(to: round % 2 == 0 ? "bob" : "alice")
      }
    }
    var samples: [(megabytes: Int, descriptors: Int)] = []
    for fifth in 1...5 {
      try await storm.run(until: count * fifth / 5, seed: seed &+ UInt64(fifth * workers))
      samples.append((ThisProcess.retainedMegabytes, ThisProcess.descriptors.count))
      defer { fflush(nil) }
      print("after \(count * fifth / 5): \(samples[fifth - 1])")
    }
    rotation.cancel()
    let outcomes = storm.outcomes.value
    print(outcomes.sorted { $0.key < $1.key }.map { "\($0): \($1)" }.joined(separator: "\n"))
    let posts = storm.mix.ledger.audit()
    print("POSTs that the servers acted on: \(posts.seen), of them twice: \(posts.repeated)")
    let complaints = [
      "a POST ran twice": posts.repeated > 0,
      "the servers did not count the POSTs": posts.seen == 0 || posts.uncounted > 0,
      "not every request completed exactly once": outcomes.values.reduce(0, +) != count
        || storm.mix.extraCompletions.value > 0,
      "there were wrong outcomes": outcomes.keys.contains { $0.hasPrefix("WRONG") },
      "some faults never happened": ![
        "ok", "cancelled", "shutDown", "interrupted", "notResponding", "redirect", "invalidResponse",
      ]
      .allSatisfy(outcomes.keys.contains),
      "memory grew": samples[4].megabytes > samples[1].megabytes + 16 && !ThisProcess.isSanitized,
      "descriptors leaked": samples[4].descriptors > samples[0].descriptors,
    ].filter(\.value).keys
    print(
      complaints.isEmpty ? "The storm passed." : "The storm FAILED: " + complaints.joined(separator: "; "))
    exit(complaints.isEmpty ? 0 : 1)
  }

  /// Not atomic, on purpose: a request may meet a half-written or mismatched pair.
  func rotate(to name: String) throws {
    for kind in ["pem", "key"] { try Fixtures.tlsText("\(name).\(kind)").bytes.write(to: secrets / kind) }
  }

  /// Shuts the old transport down under its requests.
  func replaceTransport() async {
    var options = Fixtures.trusting
    options.tls.identity = .files(certificate: (secrets / "pem").path, key: (secrets / "key").path)
    let fresh = CurlTransport(options: options, maxConnectionsPerHost: 16) { _ in }
    // It needs one good pair to fall back on.
    while (try? await fresh.send(TransportRequest(url: RequestURL(RealServer.secure.url)))) == nil,
      !Task.isCancelled
    {}
    let old = current.update { current in
      defer { current = fresh }
      return current
    }
    await old?.shutdown(gracePeriod: .milliseconds(1))
  }

  func run(until count: Int, seed: UInt64) async throws {
    await replaceTransport()
    try await concurrently(Self.workers) { worker in
      var random = SeededRandom(seed: seed &+ UInt64(worker))
      while let id = nextID(below: count), let transport = current.value {
        if id % Self.requestsPerTransport == Self.requestsPerTransport / 2 { await replaceTransport() }
        let outcome = await mix.send(id, through: transport, worker: worker, using: &random)
        outcomes.update { $0[outcome, default: 0] += 1 }
      }
    }
    await current.update { $0.take() }?.shutdown()
    await mix.longHistory.restart()
    try await eventually("the scripted servers' connections to close") {
      mix.faulty.openCount + mix.longHistory.openCount + mix.falseSuccesses.openCount == 0
    }
    try await pause(0.2)
  }

  private func nextID(below count: Int) -> Int? {
    started.update { started in
      guard started < count else { return nil }
      started += 1
      return started
    }
  }
}
