/// Work that a decorator leaves for each hop that really goes out: below redirects, resumes and the cache.
///
/// A hop may wait long for a connection. Its hooks are asked when it has one, so their answers are still true when it
/// leaves. They run in the load's task, and may be asked more than once for one hop. The hop may hold its connection
/// meanwhile, so a hook must not wait for another request to the same origin: make that in the decorator.
public protocol HopHook: Sendable {
  /// Throws if the hop must not go. Your decorator gets that error, and may send the request another way.
  func check(_ hop: TransportRequest) throws

  /// The hop has its response, or has failed. The body of a stream is still to come.
  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) async
}

extension HopHook {
  /// Lets every hop go.
  public func check(_ hop: TransportRequest) throws {}
  /// Does nothing.
  public func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) async {}
}

/// A hook that also signs each hop, just before it leaves.
///
/// ```swift
/// struct Stamp: HopSigner {
///   let account: String
///   var signerIdentity: [String] { [account] }
///
///   func sign(_ hop: inout TransportRequest) { hop.headers["X-Stamp"] = "\(account) \(Date().timeIntervalSince1970)" }
/// }
/// ```
public protocol HopSigner: HopHook {
  /// Who signs, such as a key. The cache looks before the signature is made, and keeps users' answers apart by this.
  var signerIdentity: [String] { get }

  /// Makes the last changes to the headers, the path and the query. It is not called once a redirect has crossed origins.
  func sign(_ hop: inout TransportRequest) async throws
}

/// A signer that knows how its service words a failure. It tells at the gate, so that decorators in any order hear it.
package protocol InterpretingSigner: HopSigner {
  func interpret(_ response: inout TransportResponse, to hop: TransportRequest)
}

/// A hook that also says when a hop may go. The next hop gets this one's connection only after `didEnd`.
public protocol HopPacer: HopHook, AnyObject {
  /// Returns when `takeTurn` is likely to succeed. The hop usually holds no connection meanwhile.
  func waitForTurn(_ hop: TransportRequest) async throws

  /// Whether the hop, which has its connection, goes now. If not, it gives that back, keeps its place, and waits again.
  func takeTurn(_ hop: TransportRequest) -> Bool
}

extension TransportRequest {
  /// Has a hook asked about each hop of this request.
  ///
  /// Signers sign in the order in which they were added. A pacer is asked once, however often it is added.
  ///
  /// A request that you make anew inside a decorator's `send` still belongs to the load, with its deadline and its
  /// hooks. With the same method, path and range, it also has the same destination and accepted statuses. To
  /// another origin only the pacers go with it. In a detached task it is a load of its own.
  public mutating func addHook(_ hook: any HopHook) { load.hooks.add(hook) }

  /// For a hook that neither paces nor signs, and must hear an outcome before a pacer wakes those who wait.
  package mutating func addLeadingHook(_ hook: some HopHook) {
    load.hooks.all.insert(hook, at: 0)
    load.hooks.leadingCount += 1
  }

  /// For a hook that only checks, which spares each hop the calls that do nothing.
  package mutating func addCheck(_ hook: some HopHook) { load.hooks.checks.append(hook) }
}

package struct HopHooks: Sendable {
  package fileprivate(set) var all: [any HopHook] = []
  fileprivate var checks: [any HopHook] = []
  fileprivate var leadingCount: Int = 0
  // These are among `all` too.
  fileprivate(set) var signers: [any HopSigner] = []
  package fileprivate(set) var pacers: [any HopPacer] = []

  var isEmpty: Bool { all.isEmpty && checks.isEmpty }

  var pacersAlone: HopHooks { HopHooks(all: pacers, pacers: pacers) }

  fileprivate mutating func add(_ hook: any HopHook) {
    if let pacer = hook as? any HopPacer {
      guard !pacers.contains(where: { $0 === pacer }) else { return }
      // A hold must not wait for another hook to hear of its 429.
      all.insert(pacer, at: leadingCount)
      pacers.append(pacer)
    } else {
      all.append(hook)
    }
    if let signer = hook as? any HopSigner { signers.append(signer) }
  }

  mutating func append(contentsOf other: HopHooks) {
    for hook in other.all { add(hook) }
    checks += other.checks
  }

  package func check(_ hop: TransportRequest) throws {
    for hook in checks { try hook.check(hop) }
    for hook in all { try hook.check(hop) }
  }
}
