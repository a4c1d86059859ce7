/// Whether a hop may go to libcurl, as far as the gate is concerned. See `Gate`.
///
///     needsAnswer ──► asking ──► answered ──► released
///          ▲                        │
///          └────── it waited ───────┘
package struct GateState {
  private enum State {
    case withoutHooks, needsAnswer, asking, answered, released
  }

  package enum Step {
    case proceed
    /// Its caller must ask the hooks.
    case ask
    /// Its caller is doing so.
    case standBy
  }

  private var state: State
  private var wantsSlotFirst: Bool = false
  /// Whether the slot outlasts the hop, until its hooks have heard the outcome.
  package private(set) var keepsSlot: Bool = false

  package init(hasHooks: Bool) { state = hasHooks ? .needsAnswer : .withoutHooks }

  /// Whether the gate has yet to let it go, so that releasing the slot ends it.
  package var isHeldAtGate: Bool { state == .asking }

  package mutating func wantSlotFirst() { wantsSlotFirst = true }

  package mutating func noteAnswer() { (state, keepsSlot) = (.answered, wantsSlotFirst) }

  /// The hooks' answers may not outlast a wait. Once the hop has left, it is too late to ask.
  package mutating func noteWait(hasLeft: Bool) { if state == .answered && !hasLeft { state = .needsAnswer } }

  /// The hop has its slot, and would go to libcurl.
  package mutating func nextStep() -> Step {
    guard state == .needsAnswer else { return state == .asking ? .standBy : .proceed }
    state = .asking
    return .ask
  }

  package mutating func release() { (state, keepsSlot) = (.released, false) }
}
