import Foundation

extension TestTransporter {
  /// Answers from a file that `recording(to:secretNames:)` wrote, by each request's method, path and query.
  ///
  /// Requests that look alike get their replies in the recorded order, and the last one is repeated.
  ///
  /// The same body and origin are preferred. A stream that was left early stays open after its bytes. A replay has
  /// no `redirectedURL`.
  public convenience init(replaying file: URL) throws {
    self.init()
    for exchange in try RecordedExchange.read(from: file) {
      let route = try exchange.route
      add([exchange.reply], for: route)
    }
  }
}
