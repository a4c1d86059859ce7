/// Writes the one entry that each attempt gets.
enum AttemptLog {
  @inline(never) static func record(
    _ response: TransportResponse, to request: TransportRequest, in context: TransportContext
  ) async {
    let hop = response.redirectedURL?.redacted(by: request.redactionRule)
    guard let reader = response.stream?.unreadReader else {
      return await write(
        request, context, hop: hop, status: response.statusCode, outcome: .success(response.metrics))
    }
    reader.observeEnd { [status = response.statusCode, metrics = response.metrics] outcome in
      if case .failure(let error) = outcome { context.attempts?.noteFailure(error.kind) }
      await write(request, context, hop: hop, status: status, outcome: outcome.map { $0 ?? metrics })
    }
  }

  /// Returns the error, naming its request.
  @inline(never) static func record(
    _ error: any Error, of request: TransportRequest, in context: TransportContext
  )
    async -> any Error
  {
    guard let failure = TransportError(matching: error) else {
      return error
    }
    context.attempts?.noteFailure(failure.kind)
    await write(request, context, hop: failure.redirectedURL, status: nil, outcome: .failure(failure))
    return failure.located(at: request)
  }

  private static func write(
    _ request: TransportRequest, _ context: TransportContext, hop: String?, status: Int?,
    outcome: @autoclosure () -> Result<TransferMetrics, TransportError>
  ) async {
    let route = request.log(in: context)
    guard route.wantsAttempts else { return }
    let url = request.redactedURL
    let start =
      describeRequest(request.method, url, redirectedTo: hop)
      + (request.attempt > 1 ? " (attempt \(request.attempt))" : "")
    var entry: LogEntry
    switch outcome() {
    case .success(let metrics):
      let result =
        "\(status ?? 0), \(metrics.bytesReceived) bytes in \(metrics.total.readableText)"
        + (metrics.cache.flatMap { $0 == .miss ? nil : ", from the cache (\($0))" } ?? "")
      let isAccepted = request.acceptedStatuses.contains(status ?? 0) || status == 304
      entry = LogEntry(level: isAccepted ? .debug : .info, message: "\(start): \(result)", metrics: metrics)
    case .failure(let error):
      entry = LogEntry(
        level: error.kind == .cancelled ? .debug : .info, message: "\(start): \(error.message)",
        metrics: error.metrics, errorKind: error.kind)
    }
    entry.method = request.method
    entry.url = url
    entry.route = request.route
    entry.redirectedURL = hop
    entry.statusCode = status
    entry.attempt = request.attempt
    entry.tags = request.tags
    await UserCode.run { route.write(entry) }
  }
}
