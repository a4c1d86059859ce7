import EndpointCore

/// How long a connection has been silent, over all the requests that share it. It reads no clock itself.
///
/// A shared HTTP/2 connection may be dead when a request times out with nothing received on it meanwhile, or is
/// cancelled after it has been silent for a second. It then takes no new request, unless the caps leave no room for
/// another. It is used again if it stirs, and closed when its last request gives up.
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
