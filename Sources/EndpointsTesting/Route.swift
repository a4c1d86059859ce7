import EndpointCore

/// Which requests a list of replies is for.
struct Route: Equatable, Sendable {
  enum Value: Equatable, Sendable {
    case text(String)
    /// A recording keeps only this of a query's value. In a path, it only chooses among those that match alike.
    case digest(String)
    case any

    func matches(_ text: String) -> Bool {
      self == .any || self == .text(text) || self == .digest(shortDigest(text.utf8))
    }
  }

  struct Parameter: Equatable, Sendable {
    let name: Value
    let value: Value
  }

  let method: RequestMethod
  let segments: [Value]
  var parameters: [Parameter] = []
  /// Whether a request may have further parameters.
  var allowsOtherParameters: Bool = true
  /// These two only choose among recorded requests that match alike.
  var origin: String?
  var bodyDigest: String?
  let description: String

  /// How well it fits, where more is better. Nil if it does not.
  func fit(to request: TestTransporter.RecordedRequest, url: RequestURL) -> [Int]? {
    guard mismatches(with: request.method, url) == 0 else { return nil }
    return [
      zip(segments, Self.segments(of: url.path)).count { $0 != .any && $0.matches($1) }, parameters.count,
      bodyDigest == shortDigest(request.body ?? .init()) ? 1 : 0, origin == url.origin.description ? 1 : 0,
    ]
  }

  /// Roughly how many edits would make the request match.
  func mismatches(with method: RequestMethod, _ url: RequestURL) -> Double {
    let sent = Self.segments(of: url.path)
    var count: Double = method == self.method ? 0 : 1
    count += Double(abs(segments.count - sent.count))
    for case (.text(let wanted), let text) in zip(segments, sent) where wanted != text {
      // A slip in a name is nearer than another name.
      count += 0.5 + 1 / Double(1 + zip(wanted, text).count { $0 == $1 })
    }
    var fields = PercentEncoding.fields(ofForm: url.query ?? "")
    for parameter in parameters {
      let index = fields.firstIndex {
        parameter.name.matches($0.name) && parameter.value.matches($0.value ?? "")
      }
      if let index { fields.remove(at: index) } else { count += 0.25 }
    }
    return count + (allowsOtherParameters || fields.isEmpty ? 0 : 0.25)
  }

  static func segments(of path: some StringProtocol) -> [String] {
    path.trimmingPrefix("/").split(separator: "/", omittingEmptySubsequences: false).map {
      String(bytes: PercentEncoding.decode($0))
    }
  }
}

extension Route {
  init(_ method: RequestMethod, pattern: String) {
    let target = (try? RequestURL(pattern))?.target ?? pattern
    let path = target.prefix { $0 != "?" }
    let fields = PercentEncoding.fields(ofForm: String(target.dropFirst(path.count + 1)))
    self.init(
      method: method, segments: Self.segments(of: path).map { $0 == "*" ? .any : .text($0) },
      parameters: fields.map {
        Parameter(name: .text($0.name), value: $0.value == "*" ? .any : .text($0.value ?? ""))
      }, description: "\(method) \(pattern.printable)")
  }
}

/// Sixteen bits tell requests apart, and say next to nothing of a secret that is hard to guess.
func shortDigest(_ bytes: some Sequence<UInt8>) -> String {
  String(fingerprint(Array(fingerprint(bytes).utf8)).dropFirst(4).prefix(4))
}
