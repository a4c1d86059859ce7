import EndpointCore

extension Communicator {
  /// Downloads an endpoint's response to a file, which is replaced whole or not at all. The body is `destination`.
  @discardableResult
  public nonisolated(nonsending) func download(
    _ endpoint: some Endpoint, to destination: URL, download options: DownloadOptions = DownloadOptions(),
    verify: (any DownloadVerifier)? = nil, progress: ProgressHandler? = nil
  ) async throws -> CommunicatorResponse<URL> {
    do {
      var request = try endpoint.makeRequest(in: pipeline.context)
      let download = try FileDownload(
        destination: destination, verifier: verify, progress: progress, options: options)
      return try await pipeline.download(download, &request, commits: true, reporting: .all) {
        response, _, _ in
        CommunicatorResponse(body: destination, code: response.statusCode, headers: response.headers)
      }
    } catch {
      throw CommunicatorError(error)
    }
  }

  /// Opens an endpoint as a stream, and returns once its status is accepted.
  public nonisolated(nonsending) func stream(_ endpoint: some Endpoint) async throws -> ResponseStream {
    do {
      return try await pipeline.stream(
        try endpoint.makeRequest(in: pipeline.context), reporting: .all, fail: { CommunicatorError($0) })
    } catch {
      throw CommunicatorError(error)
    }
  }

  /// Opens an endpoint as a WebSocket. Its `baseURL` may also be ws or wss, and its timeouts cover only the opening.
  public nonisolated(nonsending) func webSocket(
    _ endpoint: some Endpoint, subprotocols: [String] = [],
    settings: WebSocketConnection.Settings = WebSocketConnection.Settings()
  ) async throws -> WebSocketConnection {
    do {
      return try await pipeline.webSocket(
        try endpoint.makeRequest(in: pipeline.context, isUpgrade: true), subprotocols: subprotocols,
        settings: settings,
        reporting: .all, fail: { CommunicatorError($0) })
    } catch {
      throw CommunicatorError(error)
    }
  }

  /// Asks an endpoint to switch to another protocol, and returns the connection's bytes after its 101.
  public nonisolated(nonsending) func upgrade(_ endpoint: some Endpoint, to protocolName: String) async throws
    -> UpgradedConnection
  {
    do {
      return try await pipeline.upgrade(
        try endpoint.makeRequest(in: pipeline.context, isUpgrade: true), to: protocolName, reporting: .all,
        fail: { CommunicatorError($0) })
    } catch {
      throw CommunicatorError(error)
    }
  }

  /// The pages of a listing, loaded as they are asked for.
  ///
  /// Where the server sends no links, `pageParameter` names the query parameter that counts from `firstPage`.
  public func pages<Target: Endpoint>(
    _ endpoint: Target, pageParameter: String? = nil, firstPage: Int = 1
  ) -> PageSequence<Target.ResponseType> {
    PageSequence(
      isNumbered: pageParameter != nil, context: pipeline.context,
      makeRequest: { [pipeline] page in
        var request = try endpoint.makeRequest(in: pipeline.context)
        if let pageParameter { request.url.setQueryValue(String(firstPage &+ page &- 1), for: pageParameter) }
        return request
      },
      load: { [pipeline] request, _ in
        try await pipeline.page(request, reporting: .all, parse: endpoint.unpackOrFail)
      },
      fail: { CommunicatorError($0) })
  }
}
