/// What the transport at the bottom of a stack tells those above it.
public struct TransportContext: Sendable {
  /// The options that a request's own are merged over.
  public let options: TransferOptions
  /// Fires when the transport starts to shut down.
  public let shutdown: ShutdownSignal?
  /// Two of the options, which every load asks for.
  let total: Nanoseconds?
  let hidesPaths: Bool
  /// It ages tokens and TLS files. Timeouts always run on the real clock.
  package var time: TimeSource = .system
  package var log: LogEntryHandler?
  /// The outermost first.
  var observers: [AnyObserver] = []
  package var isTracedByEnvironment: Bool = false {
    didSet { if isTracedByEnvironment && trace == nil { trace = .standardError } }
  }
  /// What holds for a request whose own options are silent.
  private(set) var trace: TraceOptions?
  package var engine: (any EngineFacts)?
  package var replicas: [ReplicaSet] = []
  package var cache: ResponseCache?
  package var tally: Tally?
  /// Only the engine has one.
  package var attempts: AttemptRegister?

  /// The engine leaves redirects and content codings to the stages. Any other transport has dealt with them.
  package var isEngine: Bool { attempts != nil }

  /// Describes a transport.
  public init(options: TransferOptions = TransferOptions(), shutdown: ShutdownSignal? = nil) {
    self.options = options
    self.shutdown = shutdown
    total = options.timeouts.total.map { Nanoseconds(clamping: $0) }
    hidesPaths = options.hasSecretPath == true
    trace = options.trace.flatMap { $0.isOn ? $0 : nil }
  }

  package func using(_ time: TimeSource) -> TransportContext {
    var context = self
    context.time = time
    return context
  }

  /// Nil keeps the present time.
  package func using(_ clock: (any Clock<Duration>)?) -> TransportContext {
    clock.map { using(TimeSource($0)) } ?? self
  }
}
