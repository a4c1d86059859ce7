import Foundation

extension Pipeline {
  /// Sends a download. Unless it `commits`, `finish` gets the file beside the destination. It is nil after a 304.
  package nonisolated(nonsending) func download<Value>(
    _ download: FileDownload, _ request: inout TransportRequest, commits: Bool, reporting: EventScope,
    finish: (TransportResponse, TransportRequest, StagedFile?) throws -> Value
  ) async throws -> Value {
    request.delivery = .file(download)
    return try await load(&request, reporting: reporting) { response, request in
      try checkAttachment(of: response, to: request)
      var staged: StagedFile?
      do {
        if !download.hasStored(response) {
          response = try await download.store(response, to: request, in: context)
        }
        if case .file(let file) = response.attachment { staged = file }
        if commits, let staged { try await WorkerExecutor.disk.perform { try staged.commit() } }
      } catch {
        throw await report(error, of: request, reporting: reporting)
      }
      return try finish(response, request, staged)
    }
  }

  /// Loads one page for a `PageSequence`.
  package nonisolated(nonsending) func page<Payload>(
    _ template: TransportRequest, reporting: EventScope, parse: (Data) throws -> Payload
  ) async throws -> (Payload, TransportResponse) {
    var request = template
    let page = try await load(&request, reporting: reporting) {
      response, request -> Result<(Payload, TransportResponse), EmptyPage> in
      let isLast = response.nextLink(of: request.url) == nil
      guard response.statusCode != 202 || !isLast else {
        throw TransportError(
          kind: .invalidResponse, message: "the server answered 202, so the page is not ready yet"
        ).located(at: request)
      }
      guard !response.body.isEmpty || !isLast else { return .failure(EmptyPage(response: response)) }
      do {
        return .success((try parsing(response, to: request) { try parse(response.body) }, response))
      } catch
        where isLast && response.body.count < 16 && String(bytes: response.body).trimmingPasteMarks == "null"
      {
        // Go writes an empty list so.
        return .failure(EmptyPage(response: response))
      }
    }
    return try page.get()
  }

  /// Opens a stream. `fail` turns a later failure into the front's error.
  package func stream(
    _ template: TransportRequest, reporting: EventScope, decoder: JSONDecoder = JSONCoding.plainDecoder,
    renew: @escaping @Sendable (inout TransportRequest) throws -> Void = { _ in },
    fail: @escaping @Sendable (any Error) -> any Error = { $0 }
  ) async throws -> ResponseStream {
    var request = template
    request.delivery = .stream
    let response = try await load(&request, reporting: reporting) { response, request in
      try checkAttachment(of: response, to: request)
      return response
    }
    do {
      return try ResponseStream(
        response,
        source: StreamSource(
          pipeline: self, request: request, reporting: reporting, fail: fail, renew: renew, decoder: decoder)
      )
    } catch {
      throw error.located(at: request)
    }
  }

  /// A decorator that rebuilds a response drops its file or stream. That must not pass for an empty body.
  private func checkAttachment(of response: TransportResponse, to request: TransportRequest)
    throws(TransportError)
  {
    guard response.attachment == nil, response.body.isEmpty,
      request.load.progress?.hadAttachment == true || mayBeReplayedWithoutBody(response, to: request)
    else { return }
    throw TransportError(
      kind: .invalidResponse,
      message:
        "a decorator returned a response without its file or stream. Return the one that it got, or set "
        + "response.stream: to TransportBody(Data()), if the body is empty."
    ).located(at: request)
  }

  /// A transport of the user's own may mean an empty body without saying so, unless that would empty a file.
  private func mayBeReplayedWithoutBody(_ response: TransportResponse, to request: TransportRequest) -> Bool {
    guard request.method != .head, ![204, 205, 304].contains(response.statusCode) else { return false }
    if let length = response.headers.contentLength { return length > 0 }
    return context.isEngine || response.headers["Transfer-Encoding"] != nil
      || request.download?.hasOldContents == true
  }
}
