import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

/// The store reads no clock itself, so these tests step through its moments instead of sleeping.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CredentialStoreTests {
  final class Waiter: CredentialWaiter {
    var credentialWait = CredentialWait()
    let startTime: Nanoseconds = 0
    var isDispatched = false
    var warnings: [String] = []

    func dispatch() { isDispatched = true }
    func warn(_ message: String) { warnings.append(message) }
  }

  let loop = ManualLoop()
  let store = CredentialStore(environment: [:])
  let file: URL
  let route: Route

  init() throws {
    file = try Fixtures.newFolder() / "ca"
    let settings = try TransferSettings(TransferOptions(tls: TLSOptions(trust: .file(file.path))))
    route = try RouteChoice(
      origin: RequestURL("https://a.test").origin, settings: settings, isExclusive: false,
      proxies: ProxyEnvironment([:])
    ).route
  }

  func trust(at tenths: Nanoseconds, _ waiter: Waiter = Waiter()) async throws -> (
    snapshot: TLSFileSnapshot?, didWait: Bool
  ) {
    let now = (100 + tenths) * (.second / 10)
    if let known = try store.current(for: route, asking: waiter, on: loop, at: now) {
      return (known.trust?.snapshot, false)
    }
    try await loop.turn { waiter.isDispatched }
    return (
      try store.current(for: route, asking: waiter, on: loop, at: now + 5 * .second)?.trust?.snapshot, true
    )
  }

  @Test func aRequestWaitsOnlyForFilesThatWereNotLookedAtLately() async throws {
    try Fixtures.tlsText("ca.pem").bytes.write(to: file)
    let first = try await trust(at: 0)
    #expect(first.didWait)
    try Fixtures.tlsText("other-ca.pem").bytes.write(to: file)
    let soon = try await trust(at: 4)
    #expect(!soon.didWait)
    #expect(soon.snapshot === first.snapshot)
    let later = try await trust(at: 9)
    #expect(later.didWait)
    #expect(later.snapshot?.hasSameBytes(as: first.snapshot) == false)
  }

  @Test func aBadReplacementKeepsTheLastGoodAndWarnsOnce() async throws {
    try Fixtures.tlsText("ca.pem").bytes.write(to: file)
    let first = try await trust(at: 0)
    try Data().write(to: file)
    for (tenths, warningCount) in [(10, 1), (20, 0)] as [(Nanoseconds, Int)] {
      let waiter = Waiter()
      #expect(try await trust(at: tenths, waiter).snapshot === first.snapshot)
      #expect(waiter.warnings.count == warningCount)
    }
  }
}
