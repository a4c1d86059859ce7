import Endpoint

@main
enum Daemon {
  static func main() async {
    let mirror: Mirror
    do {
      mirror = Mirror(try Settings(ProcessInfo.processInfo.environment))
      if mirror.settings.isVerbose { Console.say("\(mirror.settings.options)") }
      try await mirror.transport.validate()
    } catch {
      Console.say("endpoint-mirror: \(error)")
      exit(2)
    }
    let events = mirror.controller.events
    Task { for await event in events { Console.say("event: \(event.kind) at \(event.url)") } }

    Task {
      await stopSignal()
      Console.say("stopping")
      // A download under way gets five seconds. What it has by then is resumed at the next start.
      await mirror.transport.shutdown(gracePeriod: .seconds(5))
    }

    var isComplete = await mirror.runRound()
    while let interval = mirror.settings.interval, await pause(interval, unless: mirror.transport) {
      isComplete = await mirror.runRound()
    }
    let wasStopped = mirror.transport.transportContext.shutdown?.hasFired == true
    await mirror.transport.shutdown()
    let counters = mirror.transport.statistics
    Console.say(
      "stopped: \(counters.connectionsMade) connections made, \(counters.connectionsReused) reuses, failures \(counters.failures)"
    )
    exit(isComplete || wasStopped ? 0 : 1)
  }

  /// Returns false if the transport shuts down first.
  private static func pause(_ interval: Duration, unless transport: CurlTransport) async -> Bool {
    let waiting = Task { try await transport.transportContext.shutdown?.wait() }
    let timer = Task {
      try await Task.sleep(for: interval)
      waiting.cancel()
    }
    defer { timer.cancel() }
    return (try? await waiting.value) == nil
  }

  /// Returns on SIGTERM or SIGINT. PID 1 gets no default action for them, so a handler is a must in Docker.
  private static func stopSignal() async {
    let (arrivals, arrive) = AsyncStream.makeStream(of: Void.self)
    let sources = [SIGTERM, SIGINT].map { number in
      signal(number, SIG_IGN)
      let source = DispatchSource.makeSignalSource(signal: number)
      source.setEventHandler { arrive.yield() }
      source.activate()
      return source
    }
    for await _ in arrivals { break }
    for source in sources { source.cancel() }
  }
}
