import Glibc
import Synchronization
import Testing

/// Lets only a few suites run at once. All together would pass the limit on descriptors, and starve each other's timers.
public struct SideBySide: SuiteTrait, TestScoping {
  private struct Room {
    var free = capacity
    var waiting: [(places: Int, turn: CheckedContinuation<Void, Never>)] = []

    mutating func admit() {
      while let next = waiting.first, next.places <= free {
        free -= next.places
        waiting.removeFirst().turn.resume()
      }
    }
  }

  fileprivate static let capacity = 4
  private static let room = Mutex(Room())
  /// `swift test` passes its own descriptors on, and more after a build. In a test's child process they would count
  /// against a low limit.
  private static let keepInheritedDescriptorsFromChildren: Void = {
    for descriptor in Int32(3)..<1024 { _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC) }
  }()
  let places: Int

  public func provideScope(
    for test: Test, testCase: Test.Case?, performing function: @Sendable () async throws -> Void
  ) async throws {
    Self.keepInheritedDescriptorsFromChildren
    await withCheckedContinuation { turn in
      Self.room.withLock { room in
        // Those that need the whole room go last, so that it is emptied only once.
        room.waiting.insert(
          (places, turn), at: room.waiting.firstIndex { $0.places > places } ?? room.waiting.count)
        room.admit()
      }
    }
    defer {
      Self.room.withLock { room in
        room.free += places
        room.admit()
      }
    }
    try await function()
  }
}

extension SuiteTrait where Self == SideBySide {
  public static var sideBySide: SideBySide { SideBySide(places: 1) }
  /// For a suite that measures the whole process, or blocks its shared threads.
  public static var alone: SideBySide { SideBySide(places: SideBySide.capacity) }
}
