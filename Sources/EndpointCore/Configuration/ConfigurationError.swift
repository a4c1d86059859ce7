import Foundation

/// All that is wrong with some settings, at once. Its text has a line for each problem, and holds no secret.
public struct ConfigurationError: Error, Sendable {
  /// One fault.
  public struct Problem: Hashable, Sendable, CustomStringConvertible {
    /// The variable, key or option at fault, such as `API_TLS_TRUST` or `tls.trust`.
    public let setting: String
    /// What is wrong with it, and what to change.
    public let message: String

    package init(_ setting: String, _ message: String) {
      self.setting = setting.printable
      self.message = message
    }

    /// The setting and the message.
    public var description: String { "\(setting): \(message)" }
  }

  /// The faults. There is at least one.
  public let problems: [Problem]

  /// Throws unless there are none.
  package static func check(_ problems: [Problem]) throws(ConfigurationError) {
    var seen: Set<Problem> = []
    if !problems.isEmpty { throw ConfigurationError(problems: problems.filter { seen.insert($0).inserted }) }
  }
}

extension ConfigurationError: CustomStringConvertible, CustomDebugStringConvertible, LocalizedError {
  /// Each problem, on a line of its own if there are several.
  public var description: String {
    problems.count == 1
      ? problems[0].description
      : "the configuration has \(problems.count) problems:" + problems.map { "\n  \($0)" }.joined()
  }

  /// The same as ``description``.
  public var debugDescription: String { description }
  /// The same as ``description``.
  public var errorDescription: String? { description }
}
