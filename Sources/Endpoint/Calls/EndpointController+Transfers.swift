import EndpointCore

extension EndpointController {
  /// Sends any method, and can accept other statuses than 2xx, such as a 304 or a 404.
  ///
  /// - Parameters:
  ///   - method: The method, such as `.get` or `"PROPFIND"`.
  ///   - path: A path under the base, or a whole URL.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - statusCodes: The statuses that count as success.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The payload's type, where the context does not give it.
  /// - Returns: The response. Its payload is text for a `String`, the bytes for `Data`, and decoded JSON for any other type.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func send<Value: Decodable>(
    _ method: RequestMethod, _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    statusCodes: some Collection<Int> = 200..<300, options: TransferOptions = TransferOptions(),
    as type: Value.Type = Value.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(
        method: method, path: path, json: json, body: body, query: query, headers: headers,
        statusCodes: StatusCodeSet(statusCodes), options: options))
  }

  /// Sends any method, and returns the response with its bytes.
  @discardableResult
  public nonisolated(nonsending) func send(
    _ method: RequestMethod, _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    statusCodes: some Collection<Int> = 200..<300, options: TransferOptions = TransferOptions()
  ) async throws -> EndpointResponse<Data> {
    try await send(
      method, path, json: json, body: body, query: query, headers: headers, statusCodes: statusCodes,
      options: options, as: Data.self)
  }

  /// Opens a response as a stream of chunks, lines or events, and returns once its status is accepted.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - method: The method.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - statusCodes: The statuses whose body is streamed. A relay passes `200..<600`.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  /// - Returns: The body, as it arrives.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status.
  public nonisolated(nonsending) func stream(
    _ path: RequestPath, method: RequestMethod = .get, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    statusCodes: some Collection<Int> = 200..<300, options: TransferOptions = TransferOptions()
  ) async throws -> ResponseStream {
    let call = Call(
      method: method, path: path, json: json, body: body, query: query, headers: headers,
      statusCodes: StatusCodeSet(statusCodes), options: options)
    return try await loader.stream(
      try call.makeRequest(accepting: [], for: loader), reporting: .all,
      decoder: loader.pipeline.coders.decoder())
  }

  /// Downloads to a file, which is replaced whole or not at all. A download that was cut off continues the next time.
  ///
  /// A replaced file keeps its permissions, and its owner where that is allowed. A new one follows the umask. A
  /// symbolic link is replaced by a new file, which is no more open than its target. A destination that a rename
  /// cannot replace is refused before the transfer: a folder, a device, an immutable file or a mount point.
  ///
  /// A full disk, a read-only folder or a file size limit fails as `file`, and deletes the partial file. A shortage
  /// of descriptors or memory fails as `resources`, and keeps it.
  ///
  /// Compression is not asked for, as it prevents resuming. If the server compresses anyway, the file is decoded
  /// unless `decompresses` is false. Of two downloads to one destination, the second uses a file of its own, which
  /// cannot be resumed. The last to finish wins.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - destination: The file's URL. Missing folders are made.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - download: Whether to resume, to skip an unchanged file, and how fast to go.
  ///   - verify: Checks the bytes before they replace the destination.
  ///   - progress: Is told how many bytes have come.
  /// - Returns: The response, whose payload is `destination`.
  /// - Throws: A `TransportError`, or a `ResponseError` for a status that is not 2xx.
  @discardableResult
  public nonisolated(nonsending) func download(
    _ path: RequestPath, to destination: URL, query: [String: any QueryValue] = [:],
    headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    download: DownloadOptions = DownloadOptions(), verify: (any DownloadVerifier)? = nil,
    progress: ProgressHandler? = nil
  ) async throws -> EndpointResponse<URL> {
    let call = Call(method: .get, path: path, query: query, headers: headers, options: options)
    var request = try call.makeRequest(accepting: ["*/*"], for: loader)
    let file = try FileDownload(
      destination: destination, verifier: verify, progress: progress, options: download)
    return try await loader.pipeline.download(file, &request, commits: true, reporting: .all) {
      response, request, _ in
      EndpointResponse(destination, from: response, to: request)
    }
  }

  /// The pages of a listing, loaded as they are asked for. `.items` flattens them.
  ///
  /// - Parameters:
  ///   - path: The first page's path.
  ///   - type: What each page decodes as, such as `[User].self`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  /// - Returns: A sequence that follows links, or counts if the type is ``EndpointPageable``.
  public func pages<Page: Decodable>(
    _ path: RequestPath, of type: Page.Type = Page.self, query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) -> PageSequence<Page> {
    loader.pages(of: Call(method: .get, path: path, query: query, headers: headers, options: options))
  }
}
