internal import CCurl
import EndpointCore

/// Finding addresses for curl, which never looks a name up itself.
///
/// Curl is stopped when its cache lacks a name. The transfer then starts again, and brings the addresses along.
extension Transfer: LookupWaiter {
  /// Less would give up on addresses that are merely far away (RFC 8305 §5).
  private static let shortestTimeForAddress: Nanoseconds = .second / 10

  /// Curl has neither a connection nor a cached address. Returns whether it may go on by itself.
  func curlWillResolve() -> Bool {
    // Between opening a socket and connecting it, curl asks only about the local address.
    if !connecting.sockets.isEmpty && !connecting.sockets.contains(where: SocketAddress.isConnected) {
      return true
    }
    let lookup = missingLookup(connecting.sockets.isEmpty ? .destination : .socksTarget)
    resolving.want(lookup)
    return lookup == nil
  }

  /// The lookup that curl stopped for. It may remember having been stopped, and fail without asking again.
  func lookupNeeded(after code: CURLcode) -> Resolving.Lookup? {
    if let wanted = resolving.takeWanted() { return wanted }
    if code == CURLE_PROXY, easy?.info(CURLINFO_PROXY_ERROR) == Int(CURLPX_RESOLVE_HOST.rawValue) {
      return missingLookup(.socksTarget)
    }
    guard code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY else { return nil }
    return missingLookup(.destination) ?? missingLookup(.socksTarget)
  }

  func start(_ lookup: Resolving.Lookup) {
    guard let host = name(for: lookup) else { return }
    resolving.begin(lookup)
    if lookup == .destination, let fixed = choice?.destination.fixedAddresses {
      return didResolve(.success(fixed))
    }
    trace?.note("looking up \(host)")
    loop.resolver.lookUp(question(about: host), for: self, on: loop)
  }

  func stopLookup() {
    guard let host = resolving.end().flatMap(name) else { return }
    loop.resolver.forget(self, asking: question(about: host), on: loop)
  }

  func didResolve(_ answer: Resolver.Answer) {
    guard let lookup = resolving.end() else { return }
    switch (clock.stage, answer) {
    case (.resolving, .success(let addresses)):
      trace?.note(
        "\(name(for: lookup) ?? "the host") is at \(addresses.map(\.description).joined(separator: ", "))")
      resolving.note(addresses, for: lookup)
      dispatch()
    case (.resolving, .failure(.noThread)):
      fail(
        TransportError(
          kind: .resources,
          message: "cannot start a thread to look the host up. Raise the process's limit on threads."))
    case (.resolving, .failure(.noAnswer(let reason, let isDescriptorShortage))):
      if isDescriptorShortage { connecting.noteShortage() }
      let detail = "cannot resolve \(name(for: lookup) ?? "the host"): \(reason)"
      fail(classify(.curl(Int(CURLE_COULDNT_RESOLVE_HOST.rawValue), detail: detail)))
    case (.connecting, .success(let addresses)):
      let untried = addresses.filter { !connecting.triedAddresses.contains($0) && settings.policy.allows($0) }
      guard !untried.isEmpty else { return }
      detach()
      resolving.note(untried + addresses.filter(connecting.triedAddresses.contains), for: .destination)
      dispatch()
    default: break
    }
  }

  /// Curl may stay with an address that drops our SYNs until the whole time is up.
  func seekOtherAddresses() {
    connecting.cancelFallback()
    if clock.stage == .connecting && resolving.running == nil { start(.destination) }
  }

  /// How long to wait for one address. Each gets a share of the time left, so that the last is reached.
  func timeForNextAddress(at now: Nanoseconds) -> Nanoseconds {
    let longest = min(clock.limits.connect / 3, 2 * .second)
    guard let addresses = resolving.addresses, clock.stage == .connecting else { return longest }
    let untriedCount = addresses.count { !connecting.triedAddresses.contains($0) }
    let share = (clock.nextCheck - now) / Nanoseconds(untriedCount + 1)
    return min(longest, max(share, Self.shortestTimeForAddress))
  }

  private func question(about host: String) -> Resolver.Question {
    Resolver.Question(host: host, family: settings.connection.family ?? .any)
  }

  private func missingLookup(_ lookup: Resolving.Lookup) -> Resolving.Lookup? {
    !resolving.hasAnswer(to: lookup) && name(for: lookup) != nil ? lookup : nil
  }

  /// Nil if there is nothing to look up, as for an address or `localhost`.
  private func name(for lookup: Resolving.Lookup) -> String? {
    let target = lookup == .destination ? choice?.destination : choice?.socksTarget
    return target?.needsLookup == true ? target?.host : nil
  }
}
