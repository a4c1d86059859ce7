import EndpointCore

/// When each direction last moved, for a response that is read while a sequence is still being sent.
///
/// With one clock for both, heartbeats in one direction would hide a stall of the other.
package struct DuplexClock {
  package enum Direction {
    case upload, response
  }

  private enum Watch: Equatable {
    /// Silence is expected for now.
    case waiting
    case running(since: Nanoseconds)
    case ended

    var start: Nanoseconds { if case .running(let time) = self { time } else { .max } }
  }

  private var upload: Watch = .waiting
  /// A server may send its head at once, and its body only when it has all of ours.
  private var response: Watch = .waiting

  package init() {}

  /// The direction that has been silent for longest, and since when. Nil if neither clock runs.
  package var quietest: (direction: Direction, since: Nanoseconds)? {
    guard min(upload.start, response.start) < .max else { return nil }
    return upload.start <= response.start ? (.upload, upload.start) : (.response, response.start)
  }

  package mutating func noteMoving(_ direction: Direction, at now: Nanoseconds) {
    if direction == .upload && upload != .ended { upload = .running(since: now) }
    if direction == .response && response != .ended { response = .running(since: now) }
  }

  /// The source has nothing to send, which is no fault of the server's.
  package mutating func noteStarved() {
    if upload != .ended { upload = .waiting }
  }

  package mutating func noteEnd(of direction: Direction, at now: Nanoseconds) {
    if direction == .upload { upload = .ended } else { response = .ended }
    if response == .waiting { response = .running(since: now) }
  }

  mutating func restart(at now: Nanoseconds) {
    if case .running = upload { upload = .running(since: now) }
    if case .running = response { response = .running(since: now) }
  }
}
