/// A hop's life between its caller and the engine: what each command does in each state. It does no I/O.
///
///     new ──► running ──────────────────────────────► ended ──► released
///      │        needed ──► asking ──► given             ▲
///      │          ▲                     │               │
///      │          └───── it waited ─────┘               │
///      └─► cancelledEarly ──────────────────────────────┘
package struct TransferLife {
  /// Whether the gate lets the hop go. See `Gate`.
  private enum Clearance {
    case notNeeded, needed, asking, given
  }

  private enum State: Equatable {
    case new
    /// The task's cancellation handler can run before the task has submitted the hop.
    case cancelledEarly
    case running(Clearance)
    case ended(keepsSlot: Bool)
  }

  package enum Step {
    case send
    /// Its caller must ask the hooks.
    case ask
    /// Its caller is doing so, or it has ended.
    case standBy
  }

  package enum Release {
    /// It stands at the gate, and ends there unsent.
    case withdraw
    case leaveQueue
    case nothing
  }

  private var state: State = .new
  private let hasHooks: Bool
  private var wantsSlotFirst: Bool = false
  /// Whether its slot would outlast it, until its hooks have heard the outcome.
  private var keepsSlot: Bool = false

  package init(hasHooks: Bool) { self.hasHooks = hasHooks }

  package var isRunning: Bool { if case .running = state { true } else { false } }
  package var hasEnded: Bool { if case .ended = state { true } else { false } }

  /// Returns false if it has been cancelled. A hop with hooks that is not signed yet is asked about with its slot.
  package mutating func start(isSigned: Bool) -> Bool {
    guard state == .new else { return false }
    state = .running(!hasHooks ? .notNeeded : isSigned ? .given : .needed)
    wantsSlotFirst = hasHooks && !isSigned
    return true
  }

  /// The hop has its slot, and would go to libcurl.
  package mutating func nextStep() -> Step {
    switch state {
    case .running(.notNeeded), .running(.given): return .send
    case .running(.needed):
      state = .running(.asking)
      return .ask
    default: return .standBy
    }
  }

  /// The gate has let it go. Returns false if it has failed while it stood there.
  package mutating func proceed() -> Bool {
    guard state == .running(.asking) else { return false }
    (state, keepsSlot) = (.running(.given), wantsSlotFirst)
    return true
  }

  /// The hooks' answers may not outlast a wait. Once the hop has left, it is too late to ask.
  package mutating func noteWait(hasLeft: Bool) {
    if state == .running(.given) && !hasLeft { state = .running(.needed) }
  }

  /// Returns whether it must be failed now.
  package mutating func cancel() -> Bool {
    if state == .new { state = .cancelledEarly }
    return isRunning
  }

  /// Returns whether it keeps its slot until `release`.
  package mutating func end(hasSlot: Bool) -> Bool {
    state = .ended(keepsSlot: keepsSlot && hasSlot)
    return keepsSlot && hasSlot
  }

  /// The gate is done with it.
  package mutating func release() -> Release {
    keepsSlot = false
    if state == .running(.asking) { return .withdraw }
    guard state == .ended(keepsSlot: true) else { return .nothing }
    state = .ended(keepsSlot: false)
    return .leaveQueue
  }
}
