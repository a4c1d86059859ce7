import Foundation

/// What the simulation puts in place of the clocks, timers, threads and chance, so that a seed decides all that happens.
package protocol SimulatedSystem: AnyObject, Sendable {
  var now: Nanoseconds { get }
  var date: Date { get }
  func randomFraction() -> Double
  func run(_ work: @escaping @Sendable () -> Void)
  /// Returns what cancels the timer.
  func schedule(after delay: Nanoseconds, repeats: Bool, _ action: @escaping @Sendable () -> Void)
    -> @Sendable () -> Void
}

/// The simulated system of the current thread. Other threads keep the real one, so tests may run beside it.
package enum Simulated {
  private final class Slot {
    let system: any SimulatedSystem

    init(_ system: any SimulatedSystem) { self.system = system }
  }

  private static let key: pthread_key_t? = {
    var key = pthread_key_t()
    return pthread_key_create(&key, nil) == 0 ? key : nil
  }()

  static var system: (any SimulatedSystem)? {
    key.flatMap(pthread_getspecific).map { Unmanaged<Slot>.fromOpaque($0).takeUnretainedValue().system }
  }

  package static func using<Value>(_ system: any SimulatedSystem, _ body: () -> Value) -> Value {
    let slot = Slot(system)
    _ = key.map { pthread_setspecific($0, Unmanaged.passUnretained(slot).toOpaque()) }
    defer { withExtendedLifetime(slot) { _ = key.map { pthread_setspecific($0, nil) } } }
    return body()
  }
}

extension Date {
  /// The time of day.
  package static var current: Date { Simulated.system?.date ?? Date() }
}

extension Double {
  /// From 0 to 1.
  package static func randomFraction() -> Double { Simulated.system?.randomFraction() ?? .random(in: 0...1) }
}
