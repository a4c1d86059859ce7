import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ResolverTests {
  final class Waiter: LookupWaiter {
    let startTime: Nanoseconds = .now
    var answer: Resolver.Answer?

    func didResolve(_ answer: Resolver.Answer) { self.answer = answer }
  }

  let loop = ManualLoop()
  let gate = DispatchSemaphore(value: 0)
  let asked = Shared<[String]>()

  /// Names that start with "hang" wait for the gate.
  func resolver(mayStartThread: Shared<Bool> = Shared(true)) -> Resolver {
    Resolver(
      ask: { [gate, asked] question in
        asked.append(question.host)
        if question.host.hasPrefix("hang") { gate.wait() }
        return .success([])
      }, startThread: { mayStartThread.value && WorkerThread.start(name: "test", $0) })
  }

  @discardableResult
  func lookUp(_ host: String, in resolver: Resolver) -> Waiter {
    let waiter = Waiter()
    resolver.lookUp(Resolver.Question(host: host, family: .any), for: waiter, on: loop)
    return waiter
  }

  @Test func oneLookupServesAllWhoAsk() async throws {
    let resolver = resolver()
    let waiters = (0..<5).map { _ in lookUp("a", in: resolver) }
    try await loop.turn { waiters.allSatisfy { $0.answer != nil } }
    #expect(asked.value == ["a"])
  }

  @Test func lookupsWhoseCallersHaveLeftHoldUpNoOther() async throws {
    let resolver = resolver()
    let hung = (0..<256).map { lookUp("hang\($0)", in: resolver) }
    defer { for _ in hung { gate.signal() } }
    let next = lookUp("a", in: resolver)
    try await loop.turn { asked.value.count == 256 }
    #expect(!asked.value.contains("a"))
    for (index, waiter) in hung.enumerated() {
      resolver.forget(waiter, asking: Resolver.Question(host: "hang\(index)", family: .any), on: loop)
    }
    let others = (0..<300).map { lookUp("b\($0)", in: resolver) }
    try await loop.turn { (others + [next]).allSatisfy { $0.answer != nil } }
  }

  @Test func aThreadThatCannotStartFailsOneLookup() async throws {
    let mayStart = Shared(false)
    let resolver = resolver(mayStartThread: mayStart)
    let refused = lookUp("a", in: resolver)
    try await loop.turn { refused.answer != nil }
    #expect(throws: Resolver.LookupFailure.self) { try refused.answer?.get() }
    mayStart.value = true
    let again = lookUp("a", in: resolver)
    try await loop.turn { again.answer != nil }
    #expect(try again.answer?.get() == [])
  }

  @Test func withoutAThreadALookupWaitsForOneThatIsRunning() async throws {
    let mayStart = Shared(true)
    let resolver = resolver(mayStartThread: mayStart)
    lookUp("hang", in: resolver)
    mayStart.value = false
    let second = lookUp("a", in: resolver)
    mayStart.value = true
    gate.signal()
    try await loop.turn { second.answer != nil }
    #expect(try second.answer?.get() == [])
  }
}
