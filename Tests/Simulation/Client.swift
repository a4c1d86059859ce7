import Endpoint
import EndpointSigning
import EndpointsTesting
import TestSupport

/// One process: its stack of features, and its loads as a user would write them.
final class Client: @unchecked Sendable {
  /// What a load came to.
  struct Outcome {
    var endTime: Double?
    var error: (any Error)?
    var body: Data?
    var cache: ResponseCache.Outcome?
    var serverEvents: [String] = []
    /// When an endless stream gave its first bytes.
    var openTime: Double?
    var events: [EndpointEvent] = []
  }

  let engine: MemoryEngine
  private let history: History
  private let folder: URL
  private let transport: any HTTPTransport

  init(
    _ history: History, process: Int, service: Service, scheduler: Scheduler, folder: URL,
    log: @escaping LogEntryHandler
  ) throws {
    var options = TransferOptions(timeouts: Timeouts(firstByte: .seconds(History.firstByteLimit)))
    if history.keepsLastGoodAnswer {
      options.cache = CacheOptions(partition: "daemon", lastGoodAnswer: .seconds(3600))
    }
    var context = TransportContext(options: options, shutdown: ShutdownSignal())
    context.attempts = AttemptRegister()
    context.budget = DescriptorBudget(fixedCapacity: 700)
    context.log = log
    let cache: ResponseCache? =
      switch history.cache {
      case .none: nil
      case .memory: .memory(maxBytes: 1 << 20)
      case .folder: .directory(folder / "cache", maxBytes: 1 << 20)
      }
    engine = MemoryEngine(
      context: context, connections: history.connections, process: process, service: service,
      scheduler: scheduler)
    (self.history, self.folder) = (history, folder)
    transport = try history.layers.reduce(
      Stages(above: engine, context: context, cache: cache).transport as any HTTPTransport
    ) {
      try Self.add($1, to: $0, recordingTo: folder / "recording-\(process)")
    }
  }

  private static func add(_ layer: History.Layer, to base: any HTTPTransport, recordingTo file: URL) throws
    -> any HTTPTransport
  {
    let home = Service.replicas[0]
    switch layer {
    case .retrying(let count):
      return base.retrying(RetryPolicy(maxAttempts: count, budget: .init(burst: 10_000)))
    case .rateLimited(let rate, let burst): return base.rateLimited(perSecond: rate, burst: burst)
    case .balancing(let isOrdered):
      return base.balancing(
        across: Service.replicas,
        policy: BalancingPolicy(preference: isOrdered ? .givenOrder : .fewestRequests))
    case .authorizing:
      return base.authorizing(
        origin: home,
        source: .clientCredentials(
          tokenURL: home / "token", clientID: "daemon", clientSecret: Service.secretMark + "-password"))
    case .signing:
      let key = AWSCredentials(
        accessKeyID: "AKID", secretAccessKey: Service.secretMark + "-key",
        sessionToken: Service.secretMark + "-session")
      return base.signing(origin: home, with: AWSSigner(region: "test", credentials: key))
    case .hedging(let seconds): return base.hedging(after: .seconds(seconds), clock: VirtualClock())
    case .observing: return base.observed(by: Observer())
    case .recording: return try base.recording(to: file)
    case .rebuilding: return Rebuilding(base: base)
    case .delaying(let seconds): return Delaying(base: base, seconds: seconds)
    }
  }

  static func destination(of load: History.Load, in folder: URL) -> URL {
    folder / "file-\(load.process)-\(load.tenant)-\(load.document)"
  }

  /// Each load has a controller of its own, so that its events can be told apart.
  func perform(_ index: Int, note: @escaping @Sendable ((inout Outcome) -> Void) -> Void) async throws {
    let load = history.loads[index]
    let api = try EndpointClient(
      baseURL: "\(Service.replicas[0])", headers: ["X-Request-ID": "\(index)", "X-Tenant": "\(load.tenant)"],
      transport: transport)
    engine.scheduler.spawn { [events = api.events] in
      for await event in events { note { $0.events.append(event) } }
    }
    let options = TransferOptions(timeouts: Timeouts(total: .seconds(load.total)))
    let document: RequestPath = "document/\(load.document)"
    func get(_ path: RequestPath, headers: [String: String] = [:]) async throws {
      let response: EndpointResponse<Filled> = try await api.get(path, headers: headers, options: options)
      note { ($0.body, $0.cache) = (response.payload.bytes, response.metrics.cache) }
    }
    switch load.action {
    case .get: try await get(document)
    case .getUncached: try await get(document, headers: ["Cache-Control": "no-store"])
    case .getByLink: try await get("link/\(load.document)")
    case .getElsewhere: try await get("elsewhere/\(load.document)")
    case .put: try await api.put(document, json: [1], options: options)
    case .post: try await api.post(document, json: [1], options: options)
    case .stream:
      let stream = try await api.stream(document, options: options)
      let body = Data(try await stream.all().joined())
      note { ($0.body, $0.cache) = (body, stream.metrics.cache) }
    case .download(let isPaced, let onlyIfChanged):
      let isAtRisk = history.incidents.contains {
        if case .trouble(.corrupting, _, _) = $0.fault { true } else { false }
      }
      var download = DownloadOptions(
        onlyIfChanged: onlyIfChanged, maxBytesPerSecond: isPaced ? 800 : nil,
        connections: history.connectionsPerDownload)
      download.smallestRange = 200
      let response = try await api.download(
        document, to: Self.destination(of: load, in: folder), options: options,
        download: download,
        verify: isAtRisk ? Document.Verifier() : nil)
      note { ($0.body, $0.cache) = (response.payload.contents ?? Data(), response.metrics.cache) }
    case .events:
      let stream = try await api.stream("events/\(load.document)", options: options)
      for try await event in stream.serverSentEvents(reconnecting: .init(delay: .seconds(1))) {
        note { $0.serverEvents.append(event.data) }
      }
    case .endlessStream:
      for try await _ in try await api.stream("endless/\(load.document)", options: options) {
        note { $0.openTime = $0.openTime ?? engine.scheduler.seconds }
      }
    }
  }
}

/// A document as a typed load gets it.
private struct Filled: Decodable {
  let number, tenant, version: Int
  let filler: String

  var bytes: Data {
    #"{"number":\#(number),"tenant":\#(tenant),"version":\#(version),"filler":"\#(filler)"}"#.bytes
  }
}

private struct Observer: LoadObserver {
  func willStart(_ step: inout LoadStep) {
    if step.kind == .hop { step.setHeader("traceparent", to: "00-1-1-01") }
  }
  func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: Void) {}
}

private struct Rebuilding: TransportDecorator {
  let base: any HTTPTransport

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard request.destination == .memory else { return try await base.send(request) }
    return try await base.send(
      TransportRequest(
        method: request.method, url: request.url, headers: request.headers, body: request.body,
        options: request.options))
  }
}

private struct Delaying: TransportDecorator {
  let base: any HTTPTransport
  let seconds: Double

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    // A token that lasts a second would never arrive alive.
    if request.url.path != "/token" { try await Alarm.sleep(for: .seconds(seconds)) }
    return try await base.send(request)
  }
}

private struct VirtualClock: Clock {
  struct Instant: InstantProtocol {
    let offset: Duration

    static func < (left: Instant, right: Instant) -> Bool { left.offset < right.offset }
    func advanced(by duration: Duration) -> Instant { Instant(offset: offset + duration) }
    func duration(to other: Instant) -> Duration { other.offset - offset }
  }

  var now: Instant { Instant(offset: .nanoseconds(Nanoseconds.now)) }
  var minimumResolution: Duration { .zero }

  func sleep(until deadline: Instant, tolerance: Duration?) async throws {
    try await Alarm.sleep(for: now.duration(to: deadline))
  }
}
