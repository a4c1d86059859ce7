import EndpointCore

/// How long a connection has been silent, over all the requests that share it. It reads no clock itself.
package struct Liveness {
  /// A caller with a deadline of its own cancels before our timers run out. This much silence then counts.
  private static let suspiciousSilence: Nanoseconds = .second

  private var lastInput: Nanoseconds
  /// When the oldest request went out that nothing has come after.
  private var unansweredSince: Nanoseconds?

  package init(at now: Nanoseconds) { lastInput = now }

  package mutating func noteRequest(at now: Nanoseconds) { unansweredSince = unansweredSince ?? now }

  package mutating func noteInput(at now: Nanoseconds) {
    lastInput = now
    unansweredSince = nil
  }

  /// Whether nothing has come for any stream while a transfer that then timed out was waiting.
  package func wasSilent(since lastActivity: Nanoseconds) -> Bool { lastInput <= lastActivity }

  package func isLongSilent(at now: Nanoseconds) -> Bool {
    now - (unansweredSince ?? lastInput) >= Self.suspiciousSilence
  }
}
