/// Work that a decorator leaves for each hop that really goes out: below redirects, resumes and the cache.
///
/// A hop may wait long for a connection. Its hooks are asked when it has one, so their answers are still true when it
/// leaves. They run in the load's task, and may be asked more than once for one hop. The hop may hold its connection
/// meanwhile, so a hook must not wait for another request to the same origin: make that in the decorator.
///
/// ```swift
/// struct Stamp: HopHook {
///   func sign(_ hop: inout TransportRequest) { hop.headers["X-Sent"] = "\(Date().timeIntervalSince1970)" }
/// }
///
/// struct Stamping: TransportDecorator {
///   let base: any HTTPTransport
///
///   func send(_ request: TransportRequest) async throws -> TransportResponse {
///     var request = request
///     request.addHook(Stamp())
///     return try await base.send(request)
///   }
/// }
/// ```
public protocol HopHook: Sendable {
  /// Who signs, such as a key. The cache looks before the signature is made, and keeps requests apart by this.
  var signerIdentity: [String] { get }

  /// Throws if the hop must not go. Your decorator gets that error, and may send the request another way.
  func check(_ hop: TransportRequest) throws

  /// Makes the last changes to the headers, the path and the query. It is not called once a redirect has crossed origins.
  func sign(_ hop: inout TransportRequest) async throws

  /// The hop has its response's head, or has failed.
  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) async
}

extension HopHook {
  /// Nobody.
  public var signerIdentity: [String] { [] }
  /// Lets every hop go.
  public func check(_ hop: TransportRequest) throws {}
  /// Changes nothing.
  public func sign(_ hop: inout TransportRequest) async throws {}
  /// Does nothing.
  public func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) async {}
}

/// A hook that also says when a hop may go. The next hop gets this one's connection only after `didEnd`.
public protocol HopPacer: HopHook, AnyObject {
  /// Returns when `takeTurn` is likely to succeed. The hop usually holds no connection meanwhile.
  func waitForTurn(_ hop: TransportRequest) async throws

  /// Whether the hop, which has its connection, goes now. If not, it gives that back, keeps its place, and waits again.
  func takeTurn(_ hop: TransportRequest) -> Bool
}

extension TransportRequest {
  /// Has a hook asked about each hop of this request. Hooks sign in the order in which they were added.
  public mutating func addHook(_ hook: some HopHook) { load.hooks.all.append(hook) }

  /// For a hook that only checks, which spares each hop the calls that do nothing.
  package mutating func addCheck(_ hook: some HopHook) { load.hooks.checks.append(hook) }

  /// Has a pacer asked about each hop of this request, once, however often it is added.
  public mutating func addPacer(_ pacer: some HopPacer) {
    guard !load.hooks.pacers.contains(where: { $0 === pacer }) else { return }
    load.hooks.all.append(pacer)
    load.hooks.pacers.append(pacer)
  }
}

package struct HopHooks: Sendable {
  package fileprivate(set) var all: [any HopHook] = []
  fileprivate var checks: [any HopHook] = []
  /// They are among `all` too.
  package fileprivate(set) var pacers: [any HopPacer] = []

  var isEmpty: Bool { all.isEmpty && checks.isEmpty }

  var pacersAlone: HopHooks { HopHooks(all: pacers, checks: [], pacers: pacers) }

  mutating func append(contentsOf other: HopHooks) {
    func isNew(_ hook: any HopHook) -> Bool { !pacers.contains { $0 === hook as? any HopPacer } }
    all += other.all.filter(isNew)
    checks += other.checks
    pacers += other.pacers.filter(isNew)
  }

  package func check(_ hop: TransportRequest) throws {
    for hook in checks { try hook.check(hop) }
    for hook in all { try hook.check(hop) }
  }
}
