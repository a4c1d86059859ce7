import EndpointCore
import Foundation

/// Appends exchanges to a recording as they end, so that it is whole without being closed.
final class RecordingWriter: Sendable {
  private struct State {
    var redactor: RecordingRedactor
    var exchanges: [RecordedExchange] = []
    var size: Int64 = 0
    var failure: TransportError?
  }

  static let maxBodyBytes: Int = 64 << 20
  static var tooLarge: TransportError {
    TransportError(kind: .tooLarge, message: "a recording keeps bodies of up to \(maxBodyBytes) bytes")
  }
  private let file: OpenFile
  private let state: Locked<State>

  init(_ url: URL, secretNames: Set<String>) throws(TransportError) {
    do { file = try OpenFile(url.path(percentEncoded: false), flags: O_WRONLY | O_CREAT | O_TRUNC) } catch {
      throw TransportError(file: error)
    }
    state = Locked(State(redactor: RecordingRedactor(secretNames: secretNames)))
    state.withLock { append(RecordedExchange.Preamble(), &$0) }
    try checkEarlierWrites()
  }

  func checkEarlierWrites() throws(TransportError) {
    if let failure = state.withLock({ $0.failure }) { throw failure }
  }

  func write(
    _ request: TransportRequest, response: TransportResponse?, body: Data = Data(),
    ending: TransportError? = nil
  ) throws(TransportError) {
    guard body.count <= Self.maxBodyBytes else { throw Self.tooLarge }
    state.withLock { state in
      let knownCount = state.redactor.knownCount
      var exchange = state.redactor.describe(request)
      if let response { state.redactor.add(response, body: body, to: &exchange) }
      if ending?.kind == .cancelled || ending?.kind == .shutDown {
        exchange.isOpen = true
      } else {
        exchange.failure = ending?.kind.description
      }
      if state.redactor.knownCount > knownCount { maskEarlierExchanges(&state) }
      state.exchanges.append(exchange)
      append(exchange, &state)
    }
    try checkEarlierWrites()
  }

  /// A login's answer may hold a value that only the next request shows to be a secret.
  private func maskEarlierExchanges(_ state: inout State) {
    let before = state.exchanges
    for index in before.indices { state.redactor.update(&state.exchanges[index]) }
    guard state.exchanges != before else { return }
    do { try file.truncate(to: 0) } catch { state.failure = TransportError(file: error) }
    state.size = 0
    append(RecordedExchange.Preamble(), &state)
    for exchange in state.exchanges { append(exchange, &state) }
  }

  private func append(_ value: some Encodable, _ state: inout State) {
    do {
      let line =
        try JSONCoding.encode(value, using: JSONCoding.plainEncoder) + [UInt8(ascii: "\n")]
      try file.write(line, at: state.size)
      state.size += Int64(line.count)
    } catch {
      state.failure = TransportError(matching: error)
    }
  }
}
