internal import CCurl
import EndpointCore

/// Finding addresses for curl, which never looks a name up itself.
///
/// Curl is stopped when its cache lacks a name. The transfer then starts again, and brings the addresses along.
extension Transfer: LookupWaiter {
  /// Less would give up on addresses that are merely far away (RFC 8305 §5).
  private static let shortestTimeForAddress: Nanoseconds = .second / 10

  enum Lookup {
    /// The host that the socket is opened to.
    case destination
    /// The server behind a `socks5` proxy, which is told an address.
    case socksTarget
  }

  /// Curl has neither a connection nor a cached address. Returns whether it may go on by itself.
  func curlWillResolve() -> Bool {
    // Between opening a socket and connecting it, curl asks only about the local address.
    if !hop.sockets.isEmpty && !hop.sockets.contains(where: SocketAddress.isConnected) { return true }
    hop.wantedLookup = missingLookup(hop.sockets.isEmpty ? .destination : .socksTarget)
    return hop.wantedLookup == nil
  }

  /// The lookup that curl stopped for. It may remember having been stopped, and fail without asking again.
  func lookupNeeded(after code: CURLcode) -> Lookup? {
    if let wanted = hop.wantedLookup.take() { return wanted }
    if code == CURLE_PROXY, hop.easy?.info(CURLINFO_PROXY_ERROR) == Int(CURLPX_RESOLVE_HOST.rawValue) {
      return missingLookup(.socksTarget)
    }
    guard code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY else { return nil }
    return missingLookup(.destination) ?? missingLookup(.socksTarget)
  }

  func start(_ lookup: Lookup) {
    guard let host = name(for: lookup) else { return }
    hop.runningLookup = lookup
    if lookup == .destination, let fixed = hop.choice?.destination.fixedAddresses {
      return didResolve(.success(fixed))
    }
    loop.resolver.lookUp(question(about: host), for: self, on: loop)
  }

  func stopLookup() {
    guard let host = hop.runningLookup.take().flatMap(name) else { return }
    loop.resolver.forget(self, asking: question(about: host), on: loop)
  }

  func didResolve(_ answer: Resolver.Answer) {
    guard let lookup = hop.runningLookup.take() else { return }
    switch (clock.stage, answer) {
    case (.resolving, .success(let addresses)):
      if lookup == .destination { hop.addresses = addresses } else { hop.socksTargetAddresses = addresses }
      dispatch()
    case (.resolving, .failure(.noThread)):
      fail(
        TransportError(
          kind: .resources,
          message: "cannot start a thread to look the host up. Raise the process's limit on threads."))
    case (.resolving, .failure(.noAnswer(let reason, let isDescriptorShortage))):
      hop.isShortOfDescriptors = isDescriptorShortage
      let detail = "cannot resolve \(name(for: lookup) ?? "the host"): \(reason)"
      fail(classify(.curl(Int(CURLE_COULDNT_RESOLVE_HOST.rawValue), detail: detail)))
    case (.connecting, .success(let addresses)):
      let untried = addresses.filter { !hop.triedAddresses.contains($0) && settings.policy.allows($0) }
      guard !untried.isEmpty else { return }
      detach()
      hop.addresses = untried + addresses.filter(hop.triedAddresses.contains)
      dispatch()
    default: break
    }
  }

  /// Curl may stay with an address that drops our SYNs until the whole time is up.
  func seekOtherAddresses() {
    hop.fallbackTime = .max
    if clock.stage == .connecting && hop.runningLookup == nil { start(.destination) }
  }

  /// How long to wait for one address. Each gets a share of the time left, so that the last is reached.
  func timeForNextAddress(at now: Nanoseconds) -> Nanoseconds {
    let longest = min(settings.limits.connect / 3, 2 * .second)
    guard let addresses = hop.addresses, clock.stage == .connecting else { return longest }
    let untriedCount = addresses.count { !hop.triedAddresses.contains($0) }
    let share = (clock.nextCheck - now) / Nanoseconds(untriedCount + 1)
    return min(longest, max(share, Self.shortestTimeForAddress))
  }

  private func question(about host: String) -> Resolver.Question {
    Resolver.Question(host: host, family: settings.connection.family ?? .any)
  }

  private func missingLookup(_ lookup: Lookup) -> Lookup? {
    let known = lookup == .destination ? hop.addresses : hop.socksTargetAddresses
    return known == nil && name(for: lookup) != nil ? lookup : nil
  }

  /// Nil if there is nothing to look up, as for an address or `localhost`.
  private func name(for lookup: Lookup) -> String? {
    let target = lookup == .destination ? hop.choice?.destination : hop.choice?.socksTarget
    return target?.needsLookup == true ? target?.host : nil
  }
}
