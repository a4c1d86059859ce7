import EndpointCore
import Foundation

/// A request's body in the form that curl will get it.
enum OutgoingBody: Sendable {
  /// Small enough to go out with the headers.
  case small(Data)
  /// In memory too, and read by curl in pieces.
  case large(Data)
  case produced(OpenedBody)

  /// Nil if it must be opened first.
  init?(inMemory body: RequestBody) {
    guard let data = body.data, !body.reportsProgress else { return nil }
    self = data.count <= 64 << 10 ? .small(data) : .large(data)
  }

  init(_ body: RequestBody, idleLimit: Nanoseconds, in context: TransportContext) async throws {
    let opened = try await OpenedBody(body)
    // Curl never reads an empty body, so its source would go unchecked.
    if opened.length == 0 { try await Self.drain(opened, idleLimit: idleLimit, in: context) }
    self = opened.length == 0 ? .small(Data()) : .produced(opened)
  }

  private static func drain(_ body: OpenedBody, idleLimit: Nanoseconds, in context: TransportContext)
    async throws
  {
    let ended = Promise<Void>()
    let source = Task(executorPreference: WorkerExecutor.background) {
      do { ended.settle(.success(try await body.produce { _ in })) } catch { ended.settle(.failure(error)) }
    }
    defer { source.cancel() }
    guard try await Wait(in: context).value(of: ended, within: idleLimit) == nil else { return }
    let message = "the upload's source, of length 0, did not end within \(idleLimit.readableText)"
    throw TransportError(kind: .interrupted, message: message, timeout: .idle, requestWasSent: false)
  }

  var length: Int64? {
    switch self {
    case .small(let data), .large(let data): Int64(data.count)
    case .produced(let body): body.length
    }
  }
}
