import Foundation
import FoundationNetworking

extension TransportRequest {
  /// Takes a `URLRequest`'s URL, method, headers and body.
  ///
  /// A `timeoutInterval` other than the default becomes the `firstByte` and `idle` limits.
  public init(_ request: URLRequest) throws(TransportError) {
    try self.init(request, editing: nil)
  }

  /// Reads a `URLRequest` that user code made from `original`, keeping what a `URLRequest` cannot carry.
  package init(_ request: URLRequest, editing original: TransportRequest?) throws(TransportError) {
    guard let foundationURL = request.url else { throw .invalidRequest("the URLRequest has no URL") }
    let url =
      if let known = original?.url, known.foundationURL == foundationURL { known } else {
        try RequestURL(foundationURL)
      }
    self = original ?? TransportRequest(url: url)
    self.url = url
    method = RequestMethod(rawValue: request.httpMethod ?? "GET")
    headers = HeaderFields(request.allHTTPHeaderFields ?? [:])
    if let data = request.httpBody {
      if data != body?.data { body = .data(data) }
    } else if let stream = request.httpBodyStream {
      body = .stream(InputChunks(stream), length: headers.contentLength)
    } else if body?.isStreamed != true || method == .get || method == .head {
      body = nil
    }
    guard request.timeoutInterval != Self.defaultTimeoutInterval else { return }
    // Foundation takes zero, too, for no limit.
    let limit =
      request.timeoutInterval > 0 ? Duration(clampingSeconds: request.timeoutInterval) : Timeouts.never
    options.timeouts.firstByte = limit
    options.timeouts.idle = limit
  }

  private static var defaultTimeoutInterval: TimeInterval { 60 }

  /// The request without its options, and without a body that is not in memory.
  package func makeURLRequest() throws(TransportError) -> URLRequest {
    // `URLRequest` would drop a bad header without a word.
    try validate()
    guard let url = url.foundationURL else { throw .invalidRequest("Foundation cannot represent the URL") }
    var request = URLRequest(url: url)
    request.httpMethod = method.rawValue
    for (name, value) in withCookiesInOneLine.headers.dictionary {
      request.setValue(value, forHTTPHeaderField: name)
    }
    request.httpBody = body?.data
    return request
  }
}

/// An `InputStream` as chunks. Its reads block, so they run on the disk executor.
private struct InputChunks: AsyncSequence, AsyncIteratorProtocol, Sendable {
  private let input: Handoff<InputStream>

  init(_ stream: InputStream) { input = Handoff(stream) }

  func makeAsyncIterator() -> InputChunks { self }

  func next() async throws -> Data? {
    try await WorkerExecutor.disk.perform { [input] in
      if input.value.streamStatus == .notOpen { input.value.open() }
      var buffer = [UInt8](repeating: 0, count: 64 << 10)
      let count = input.value.read(&buffer, maxLength: buffer.count)
      guard count <= 0 else { return Data(buffer[..<count]) }
      input.value.close()
      guard count == 0 else {
        throw TransportError(kind: .file, message: "the httpBodyStream could not be read")
      }
      return nil
    }
  }
}
