import BenchHarness
import Endpoint

typealias Controller = EndpointController<EndpointDefaultServerError>

@main
struct EndpointBench: Sendable {
  let job: Job
  let transport: CurlTransport
  let controller: Controller
  let path: String

  static func main() async throws { try await EndpointBench(Job()).run() }

  init(_ job: Job) {
    var options = TransferOptions()
    if job.url.scheme == "https" {
      let usesSystem = job.work == "get-first" || job.work == "get-quiet"
      options.tls.trust = usesSystem ? .systemPlus(.file(job.authority)) : .file(job.authority)
      options.tls.curves = ["X25519"]
      options.connection.httpVersion = job.work == "get-h2" ? .http2 : .http1Only
    }
    if ["get-fresh", "get-resumed", "get-surge"].contains(job.work) {
      options.connection.maxIdleTime = .zero
    }
    self.job = job
    transport =
      job.work.hasPrefix("held")
      ? CurlTransport(options: options, maxConnectionsPerHost: 6000)
      : CurlTransport(options: options, cache: Self.cache(for: job))
    controller = Controller(defaultServerUrl: job.url.deletingLastPathComponent(), transport: transport)
    path = job.url.lastPathComponent
  }

  private static func cache(for job: Job) -> ResponseCache? {
    switch job.work {
    case "cached": .memory(maxBytes: 1 << 20)
    case "cached-folder": .directory(job.destination, maxBytes: 1 << 20)
    default: nil
    }
  }

  /// A load throws unless its status is 2xx, and nginx has no other than 200 for this.
  func get(_ number: Int = 0) async throws {
    job.check(status: 200, length: try await controller.load(Endpoint<Data>(pathPrefix: path)).count)
  }

  @concurrent func run() async throws {
    switch job.work {
    case "get", "get-h2", "get-fresh", "get-resumed", "cached", "cached-folder": try await job.measure(get)
    case "call", "call-class": try await measureRealCall()
    case let work where work.hasPrefix("json-"): try await measureFeature(work.dropFirst("json-".count))
    case "get-surge": try await job.measureSurge(get)
    case "get-first": try await measureFirstRequest()
    case "get-quiet": try await measureQuietRequests()
    case "download", "ranges":
      try await job.measureDownload {
        try await controller.response(
          FileDownloadEndpoint(
            destination: job.destination, pathPrefix: path,
            download: DownloadOptions(connections: job.concurrency))
        )
        .statusCode
      }
    case "download-many", "save-many": try await measureManyDownloads()
    case "hedged": try await measureHedging()
    case "upload": try await measureUploads()
    case "stream-first": try await measureFirstStream()
    case "misfit", "misfit-plain": try await measureMisfitNumber()
    case let work where work.hasPrefix("read-"): try await measureSequence()
    case "held": try await measureBesideHeldConnections()
    case "held-idle": try await measureIdleCPU()
    case "burst": try await measureBurst()
    case "slow-disk", "big-parse", "flood": try await measureBesideBlockingWork()
    case "timers": try await measureTimers()
    case "ws-echo", "ws-stream", "ws-bulk": try await measureEchoes()
    case "ws-idle": try await measureIdleSockets()
    default: Job.decline()
    }
  }
}
