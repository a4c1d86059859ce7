/// What the transport at the bottom of a stack tells those above it.
public struct TransportContext: Sendable {
  /// What a stack of decorators does, as far as its other parts must allow for that.
  package struct Features: OptionSet, Sendable {
    package let rawValue: UInt8

    package init(rawValue: UInt8) { self.rawValue = rawValue }

    /// A 5xx may be followed by another attempt.
    package static var repeatsFailures: Features { Features(rawValue: 1) }
    /// A `Retry-After` keeps all requests to its origin waiting.
    package static var holdsOrigins: Features { Features(rawValue: 2) }
  }

  private struct Fields: Sendable {
    var options: TransferOptions = TransferOptions()
    let shutdown: ShutdownSignal?
    var total: Nanoseconds?
    var hidesPaths: Bool = false
    var keepsCookies: Bool = false
    var redaction: CopyOnWrite<Redaction>?
    var trace: TraceOptions?
    var isTracedByEnvironment: Bool = false
    var time: TimeSource = .system
    var limitClock: (any LimitClock)?
    var log: LogEntryHandler?
    var observers: [AnyObserver] = []
    var engine: (any EngineFacts)?
    var replicas: [ReplicaSet] = []
    var features: Features = []
    var fallback: (any LoadFallback)?
    var tally: Tally?
    var budget: DescriptorBudget = .shared
    var attempts: AttemptRegister?
  }

  /// Every stage passes it on, so it is one word.
  private var fields: CopyOnWrite<Fields>

  /// The options that a request's own are merged over.
  public var options: TransferOptions { fields.value.options }
  /// Fires when the transport starts to shut down.
  public var shutdown: ShutdownSignal? { fields.value.shutdown }

  /// Describes a transport.
  public init(options: TransferOptions = TransferOptions(), shutdown: ShutdownSignal? = nil) {
    fields = CopyOnWrite(Fields(shutdown: shutdown))
    self = adding(options)
  }

  /// This context, with `own` merged over its options.
  func adding(_ own: TransferOptions) -> TransportContext {
    guard !own.isEmpty else { return self }
    let options = own.merged(over: options)
    var context = self
    context.fields.value.options = options
    context.fields.value.total = options.timeouts.total.map { Nanoseconds(clamping: $0) }
    context.fields.value.hidesPaths = options.hasSecretPath == true
    context.fields.value.keepsCookies = options.keepsCookies == true
    context.fields.value.redaction = options.redaction.isEmpty ? nil : CopyOnWrite(options.redaction)
    if let trace = own.trace, trace.isOn { context.fields.value.trace = trace }
    return context
  }

  /// The options that every load asks for.
  var total: Nanoseconds? { fields.value.total }
  var hidesPaths: Bool { fields.value.hidesPaths }
  var redaction: CopyOnWrite<Redaction>? { fields.value.redaction }
  var keepsCookies: Bool { fields.value.keepsCookies }
  /// What holds for a request whose own options are silent.
  var trace: TraceOptions? { fields.value.trace }
  /// The engine leaves redirects and content codings to the stages. Any other transport has dealt with them.
  package var isEngine: Bool { fields.value.attempts != nil }

  package var isTracedByEnvironment: Bool {
    get { fields.value.isTracedByEnvironment }
    set {
      fields.value.isTracedByEnvironment = newValue
      if newValue && trace == nil { fields.value.trace = .standardError }
    }
  }

  /// Features sleep and age on it. A decorator may have one of its own.
  package var time: TimeSource {
    get { fields.value.time }
    set { fields.value.time = newValue }
  }

  /// The clock of the time limits, for the whole stack. Nil is the real one, which the engine always has.
  package var limitClock: (any LimitClock)? {
    get { fields.value.limitClock }
    set { fields.value.limitClock = newValue }
  }

  package var log: LogEntryHandler? {
    get { fields.value.log }
    set { fields.value.log = newValue }
  }

  /// The outermost first.
  var observers: [AnyObserver] {
    _read { yield fields.value.observers }
    _modify { yield &fields.value.observers }
  }

  package var engine: (any EngineFacts)? {
    _read { yield fields.value.engine }
    _modify { yield &fields.value.engine }
  }

  package var replicas: [ReplicaSet] {
    _read { yield fields.value.replicas }
    _modify { yield &fields.value.replicas }
  }

  package var features: Features {
    get { fields.value.features }
    set { fields.value.features = newValue }
  }

  /// Set for a transport with a cache.
  package var fallback: (any LoadFallback)? {
    _read { yield fields.value.fallback }
    _modify { yield &fields.value.fallback }
  }

  package var tally: Tally? {
    _read { yield fields.value.tally }
    _modify { yield &fields.value.tally }
  }

  package var budget: DescriptorBudget {
    get { fields.value.budget }
    set { fields.value.budget = newValue }
  }

  /// Only the engine has one.
  package var attempts: AttemptRegister? {
    _read { yield fields.value.attempts }
    _modify { yield &fields.value.attempts }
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
