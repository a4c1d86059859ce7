import Foundation

/// One run: a client's features, its loads, and what befalls the servers. Times are seconds from the start.
public struct History: Codable, Sendable {
  public enum Layer: Codable, Hashable, Sendable {
    case retrying(maxAttempts: Int)
    case rateLimited(perSecond: Double, burst: Int)
    case balancing(inOrder: Bool)
    /// Its tokens come from the first replica, through the layers below.
    case authorizing(tokenLife: Double)
    case signing
    case hedging(after: Double)
    case observing
    case recording
    /// A user's decorators. The first makes a new request from the public fields.
    case rebuilding
    case delaying(seconds: Double)
  }

  public enum Cache: Codable, Sendable {
    case none, memory, folder
  }

  public enum Action: Codable, Hashable, Sendable {
    case get, getUncached, put, post, stream
    /// Through a redirect that names the replica which gave it, or another origin.
    case getByLink, getElsewhere
    case download(isPaced: Bool, onlyIfChanged: Bool)
    /// Reads server-sent events, and reconnects, until it is cancelled.
    case events
    /// Opens a cacheable response that never ends, and reads it until it is cancelled.
    case endlessStream
  }

  public struct Load: Codable, Sendable {
    public var time: Double
    public var action: Action
    public var document = 0
    public var tenant = 0
    /// Two processes share the servers and the cache's folder.
    public var process = 0
    public var total = History.ampleTime
    public var cancelAfter: Double?
  }

  public enum Trouble: Codable, Hashable, Sendable {
    case refusing, badCertificate
    /// The replica acts on each request, and then says nothing, or drops the connection.
    case stalling, resetting
    case slow, unavailable, cutting
    case limiting(retryAfter: Int)
    /// Answers that HTTP takes for good: compressed bytes that end early, a wrong byte in a download, and a page of HTML.
    case cuttingCompressed, corrupting, maintenance
  }

  public enum Fault: Codable, Sendable {
    case trouble(Trouble, replicas: [Int], lasting: Double)
    case newVersion(document: Int)
    case revokeTokens
    case idleConnectionsFillBudget(lasting: Double)
    /// Another process takes the lock of the cache's folder.
    case lockFolder(lasting: Double)
    case shutDown(gracePeriod: Double)
  }

  public struct Incident: Codable, Sendable {
    public var time: Double
    public var fault: Fault
  }

  public static let ampleTime = 280.0
  static let firstByteLimit = 3.0
  static let replicaCount = 3

  /// Chooses the order in which tasks run.
  public var seed: UInt64 = 0
  /// The innermost first.
  public var layers: [Layer] = []
  public var cache = Cache.none
  public var keepsLastGoodAnswer = false
  public var maxAge = 0
  public var connections = 128
  public var connectionsPerDownload = 1
  public var loads: [Load] = []
  public var incidents: [Incident] = []

  func position(where matches: (Layer) -> Bool) -> Int? { layers.firstIndex(where: matches) }

  var balancer: Int? { position { if case .balancing = $0 { true } else { false } } }
  var delay: Double { layers.reduce(0) { if case .delaying(let seconds) = $1 { $0 + seconds } else { $0 } } }

  var isHedged: Bool { position { if case .hedging = $0 { true } else { false } } != nil }

  var maxAttempts: Int {
    for case .retrying(let count) in layers { return count }
    return 1
  }

  var tokenLife: Double? {
    for case .authorizing(let life) in layers { return life }
    return nil
  }

  var shutdown: (time: Double, gracePeriod: Double)? {
    for incident in incidents {
      if case .shutDown(let grace) = incident.fault { return (incident.time, grace) }
    }
    return nil
  }

  /// What ails a replica at a time.
  func trouble(of replica: Int, at time: Double) -> Trouble? {
    for incident in incidents where incident.time <= time {
      if case .trouble(let trouble, let replicas, let span) = incident.fault, replicas.contains(replica),
        time < incident.time + span
      {
        return trouble
      }
    }
    return nil
  }

  func isUntroubled(_ replica: Int, until time: Double) -> Bool {
    !incidents.contains {
      guard case .trouble(_, let replicas, _) = $0.fault else { return false }
      return $0.time <= time && replicas.contains(replica)
    }
  }
}

extension History: CustomStringConvertible {
  public var json: String {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    return (try? encoder.encode(self).text) ?? ""
  }

  public var description: String {
    let steps =
      loads.enumerated().map { index, load in
        (
          load.time,
          "load \(index): \(load.action) of document \(load.document), tenant \(load.tenant), process \(load.process), "
            + "total \(load.total)" + (load.cancelAfter.map { ", cancelled after \($0)" } ?? "")
        )
      } + incidents.map { ($0.time, "\($0.fault)") }
    let head =
      "\(layers), cache \(cache), last good answer \(keepsLastGoodAnswer), max-age \(maxAge), \(connections) connections, \(connectionsPerDownload) for a download"
    return ([head] + steps.sorted { $0.0 < $1.0 }.map { String(format: "%8.3f  ", $0) + $1 })
      .joined(separator: "\n").replacing(/Simulation\.History\.\w+/, with: "")
  }
}
