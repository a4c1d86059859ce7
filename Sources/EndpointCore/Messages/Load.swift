/// One call, with all its attempts and hops. Each of their requests carries it.
///
/// A decorator may change its copy for the requests that it passes on. Only `progress` is shared by all.
package struct Load: Sendable {
  /// Nil until the load starts.
  package internal(set) var progress: LoadProgress?
  package var clock: LoadClock = LoadClock()
  /// The transport's `hasSecretPath`, which holds where the request's own options are silent.
  package var hidesPath: Bool = false
  /// The transport's, which the request's own is added to.
  var redaction: CopyOnWrite<Redaction>?
  /// The client's, where they are not its transport's. They hold for a request that a decorator makes anew, too.
  var clientOptions: TransferOptions = TransferOptions()
  /// The controller's log.
  package var log: LogEntryHandler?
  /// Whether `Authorization` is the controller's bearer token, and not the endpoint's own.
  package var hasControllersToken: Bool = false
  /// Most loads never ask for it.
  package var makeRoute: (@Sendable () -> String?)?
  /// Whether a verb of the controller made the request, so that advice must not speak of an endpoint's properties.
  package var isCall: Bool = false
  package var tags: [String: String] = [:]
  /// A redirect may drop such a body, and the load still has no total limit by default.
  var hadStreamedBody: Bool = false
  /// Set below the download stage, where the request asks for a stream.
  package var download: DownloadChannel?
  /// The hops that led to this one, without their contexts. Their secrets stay hidden.
  package var earlierHops: [TransportRequest] = []
  /// Makes a header that each opening of an upgrade must have anew, as a WebSocket's key is.
  package var upgradeKey: (name: String, make: @Sendable () -> String)?
  /// Set by `Attempt`, below a user's decorator.
  var decoratorsSend: Verdict.Send?
  package var hooks: HopHooks = HopHooks()
  package var replicas: [ReplicaSet] = []
  /// The `connectTo` that a balancer has chosen, which says nothing about the resource.
  package var replicaAddress: String?
  package var features: TransportContext.Features = []
  /// Set where a user's decorator could take the token elsewhere.
  package var boundToken: BoundToken?
  package var observation: LoadObservation?

  package var isDownload: Bool { download != nil }
}

/// A value of `Authorization` that is only for one origin.
package final class BoundToken: Sendable {
  let header: String
  let origin: Origin

  package init(_ header: String, for origin: Origin) { (self.header, self.origin) = (header, origin) }
}

extension TransportRequest {
  /// Takes over what the transport's options say about describing a request, and its replicas.
  @inline(never) package mutating func adopt(_ transport: TransportContext) {
    if transport.hidesPaths && !load.hidesPath { load.hidesPath = true }
    if let redaction = transport.redaction, load.redaction == nil { load.redaction = redaction }
    if let clock = transport.limitClock { load.clock.source = clock }
    if !load.features.isSuperset(of: transport.features) { load.features.formUnion(transport.features) }
    if transport.replicas.count > load.replicas.count { load.replicas = transport.replicas }
  }

  /// The limit on the whole load.
  package func total(in transport: TransportContext) -> Nanoseconds {
    options.total.map { Nanoseconds(clamping: $0) } ?? transport.total
      ?? defaultTotal
  }

  /// When that runs out.
  @inline(never) package func expiry(in transport: TransportContext) -> Nanoseconds {
    load.clock.expiry(total: total(in: transport))
  }

  /// The reading of the clock that its limits run on.
  package var limitTime: Nanoseconds { load.clock.now }

  /// Zero once it has run out, and `.max` if it never does.
  package func timeLeft(in transport: TransportContext) -> Nanoseconds {
    let expiry = expiry(in: transport)
    return expiry == .max ? .max : max(0, expiry - load.clock.now)
  }

  /// Starts the clock of `total`, unless it is running.
  @inline(never) mutating func startClock(in transport: TransportContext) {
    // A decorator above may have hidden this transport's options from the start of the load.
    guard !load.clock.isRunning else { return load.clock.extendWatch(total: total(in: transport)) }
    let total = total(in: transport)
    load.clock.start(total: total)
  }

  /// Shows the deadline to a user's decorator. A request that is left unchanged is not copied, so ours do without.
  mutating func publishDeadline(in transport: TransportContext) {
    let total = total(in: transport)
    if deadline == nil && total > 0 && total < .max { load.clock.publishDeadline(total: total) }
  }

  private var defaultTotal: Nanoseconds {
    (isDeliveredInMemory || isUpgrade) && body?.isStreamed != true && !load.hadStreamedBody
      ? Defaults.total : .max
  }
}
