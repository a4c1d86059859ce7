import EndpointCore

/// The snapshots that one pool was made with.
struct Credentials {
  struct Slot {
    let watched: WatchedTLSFiles
    let snapshot: TLSFileSnapshot
  }

  var trust: Slot?
  var identity: Slot?
  var proxyTrust: Slot?

  func isCurrent(at now: Nanoseconds) -> Bool {
    func holds(_ slot: Slot?) -> Bool {
      slot.map { $0.watched.current === $0.snapshot && $0.watched.isFresh(at: now) } ?? true
    }
    return holds(trust) && holds(identity) && holds(proxyTrust)
  }

  func hasSameSnapshots(as other: Credentials) -> Bool {
    trust?.snapshot === other.trust?.snapshot && identity?.snapshot === other.identity?.snapshot
      && proxyTrust?.snapshot === other.proxyTrust?.snapshot
  }

  func noteHandshake() {
    for case let slot? in [trust, identity, proxyTrust] { slot.watched.noteHandshake(with: slot.snapshot) }
  }
}

/// A transport's watched trusts and identities. They outlive the pools, and so does the last good of each.
final class CredentialStore {
  private static let capacity: Int = 256
  private let environment: [String: String]
  private var watched: [TLSFileSnapshot.Source: WatchedTLSFiles] = [:]

  init(environment: [String: String]) { self.environment = environment }

  /// Nil if files must be read first. The transfer is then dispatched again.
  func current(
    for route: Route, asking waiter: any CredentialWaiter, on loop: any LoopQueue, at now: Nanoseconds
  ) throws(TransportError)
    -> Credentials?
  {
    var wanted: [(WritableKeyPath<Credentials, Credentials.Slot?>, TLSFileSnapshot.Source)] = []
    if let tls = route.tls {
      if case .verify(let sources) = (tls.trust ?? .system).policy {
        wanted.append((\.trust, .trust(sources, revocationList: tls.revocationList)))
      }
      if let identity = tls.identity {
        wanted.append((\.identity, .identity(identity)))
      }
    }
    if let proxy = route.proxy, proxy.origin.isSecure, case .verify(let sources) = proxy.trust.policy {
      wanted.append((\.proxyTrust, .trust(sources, revocationList: nil)))
    }
    var credentials = Credentials()
    for (slot, source) in wanted {
      let watched = waiter.credentialWait.checkedFiles(of: source) ?? watcher(of: source)
      guard let snapshot = try watched.snapshot(for: waiter, on: loop, at: now) else { return nil }
      credentials[keyPath: slot] = Credentials.Slot(watched: watched, snapshot: snapshot)
    }
    return credentials
  }

  func forgetAll() { watched = [:] }

  private func watcher(of source: TLSFileSnapshot.Source) -> WatchedTLSFiles {
    if let known = watched[source] { return known }
    if watched.count >= Self.capacity, let oldest = watched.min(by: { $0.value.lastUse < $1.value.lastUse }) {
      watched[oldest.key] = nil
    }
    let made = WatchedTLSFiles(TLSFileReader(source: source, environment: environment))
    watched[source] = made
    return made
  }
}
