import Endpoint
import TestSupport

/// Plays one history, and keeps what the invariants judge.
final class Run: @unchecked Sendable {
  let history: History
  let service: Service
  private(set) var outcomes: [Client.Outcome]
  private(set) var logLines: [String] = []
  /// What was still there when all had ended.
  private(set) var leftovers: [String] = []
  /// The destinations and recordings, by name.
  private(set) var files: [String: Data] = [:]
  private let scheduler: Scheduler
  private var clients: [Client] = []

  init(_ history: History) throws {
    self.history = history
    scheduler = Scheduler(seed: history.seed)
    service = Service(history, scheduler: scheduler)
    outcomes = history.loads.map { _ in Client.Outcome() }
    // A real disk would spend the time on syncing.
    let folder = URL(fileURLWithPath: "/dev/shm/endpoint-simulation-\(UUID())", isDirectory: true)
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: false)
    defer { try? FileManager.default.removeItem(at: folder) }
    try Simulated.using(scheduler) { Result { try play(in: folder) } }.get()
  }

  private func play(in folder: URL) throws {
    clients = try (0...(history.loads.map(\.process).max() ?? 0)).map {
      try Client(history, process: $0, service: service, scheduler: scheduler, folder: folder) {
        [unowned self] in
        logLines.append($0.message)
      }
    }
    for index in history.loads.indices { scheduler.after(history.loads[index].time) { self.start(index) } }
    for incident in history.incidents {
      scheduler.after(incident.time) { self.inflict(incident.fault, in: folder) }
    }
    if !scheduler.runUntilIdle(within: 2 * History.ampleTime) { leftovers.append("jobs without end") }
    let budgets = clients.map(\.engine.transportContext.budget)
    let engines = clients.map { client in { [weak engine = client.engine] in engine != nil } }
    clients = []
    _ = scheduler.runUntilIdle(within: 1)
    let open = URL(fileURLWithPath: "/proc/self/fd").entries.count {
      (try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/" + $0))?.hasPrefix(
        folder.path) == true
    }
    let drafts = (folder.entries + (folder / "cache/endpoint-cache-1").entries).count {
      $0.hasPrefix("draft-") || $0.hasSuffix(".tmp")
    }
    let counts: KeyValuePairs = [
      "tasks": scheduler.runningTaskCount, "timers": scheduler.timerCount,
      "transports": engines.count { $0() },
      "leases": budgets.reduce(0) { $0 + $1.heldCount }, "open files": open, "drafts": drafts,
    ]
    leftovers += counts.filter { $0.value > 0 }.map { "\($0.value) \($0.key)" }
    for name in folder.entries where name.hasPrefix("file-") || name.hasPrefix("recording-") {
      files[name] = (folder / name).contents
    }
  }

  private func start(_ index: Int) {
    let load = history.loads[index]
    let task = scheduler.spawn { [self] in
      do {
        try await clients[load.process].perform(index) { $0(&self.outcomes[index]) }
      } catch {
        outcomes[index].error = error
      }
      outcomes[index].endTime = scheduler.seconds
    }
    if let delay = load.cancelAfter { scheduler.after(delay) { task.cancel() } }
  }

  private func inflict(_ fault: History.Fault, in folder: URL) {
    switch fault {
    case .trouble: break
    case .newVersion(let document): service.publishVersion(of: document)
    case .revokeTokens: service.revokeTokens()
    case .idleConnectionsFillBudget(let seconds):
      for client in clients { client.engine.fillBudget(for: seconds) }
    case .lockFolder(let seconds):
      guard let ledger = try? OpenFile(folder.path + "/cache/endpoint-cache-1/size") else { return }
      flock(ledger.descriptor, LOCK_EX | LOCK_NB)
      scheduler.after(seconds) { withExtendedLifetime(ledger) {} }
    case .shutDown(let grace): for client in clients { client.engine.shutDown(gracePeriod: grace) }
    }
  }

  /// All that happened, in order.
  var transcript: String {
    let visits = service.visits.map { visit in
      let extras = ["Range", "If-None-Match", "Authorization"].compactMap {
        visit.request.headers[$0]?.prefix(24)
      }
      return (
        visit.time,
        "\(visit.load.map { "load \($0)" } ?? "process \(visit.process)"): \(visit.request.method) \(visit.request.url.absoluteString) "
          + "\(extras): \(visit.status ?? 0) \(visit.trouble.map { "\($0)" } ?? "")"
      )
    }
    let ends = outcomes.enumerated().map { index, outcome in
      let result =
        outcome.error.map { "\($0)" } ?? outcome.body.flatMap(Document.init).map { "version \($0.version)" }
        ?? "done"
      return (
        outcome.endTime ?? .infinity, "load \(index) ends: \(result) \(outcome.cache?.description ?? "")"
      )
    }
    return (visits + ends).sorted { $0.0 < $1.0 }.map { String(format: "%8.3f  ", $0) + $1 }.joined(
      separator: "\n"
    )
    .replacing(/endpoint-simulation-[-0-9A-F]+/, with: "")
  }
}
