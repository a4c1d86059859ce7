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
      : job.work == "cached"
        ? CurlTransport(cache: .memory(maxBytes: 1 << 20)) : CurlTransport(options: options)
    controller = Controller(defaultServerUrl: job.url.deletingLastPathComponent(), transport: transport)
    path = job.url.lastPathComponent
  }

  /// A load throws unless its status is 2xx, and nginx has no other than 200 for this.
  func get(_ number: Int = 0) async throws {
    job.check(status: 200, length: try await controller.load(Endpoint<Data>(pathPrefix: path)).count)
  }

  @concurrent func run() async throws {
    switch job.work {
    case "get", "get-h2", "get-fresh", "get-resumed", "cached": try await job.measure(get)
    case "call", "call-class": try await measureRealCall()
    case let work where work.hasPrefix("json-"): try await measureFeature(work.dropFirst("json-".count))
    case "get-surge": try await job.measureSurge(get)
    case "get-first": try await measureFirstRequest()
    case "get-quiet": try await measureQuietRequests()
    case "download":
      try await job.measureDownload {
        try await controller.response(FileDownloadEndpoint(destination: job.destination, pathPrefix: path))
          .statusCode
      }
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
