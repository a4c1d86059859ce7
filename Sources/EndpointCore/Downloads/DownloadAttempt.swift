import Foundation

/// One attempt at a download: decides what to ask for, and what the answer is good for.
///
/// It runs on the disk executor, so it may block. It holds no file while it waits for a response.
final class DownloadAttempt {
  typealias Exchange = @Sendable (TransportRequest) async throws -> TransportResponse

  private let download: FileDownload
  private var options: DownloadOptions
  private let paths: DownloadPaths
  private let identities: IdentityRule
  private var transport: TransportContext { identities.transport }
  private let channel: DownloadChannel
  private var fileLease: FileLeaseSlot { channel.files }
  private var lastHop: DownloadChannel.LastHop?
  private let merged: TransferOptions
  private var request: TransportRequest
  private var staged: StagedFile?
  /// Whether the staged file is worth keeping for a later attempt.
  private var holdsProgress: Bool = false
  private var redirectedURL: RequestURL?
  private var wasSent: Bool = false
  /// Nil for a response that did not come of this attempt's own request.
  private var exchange: Exchange?
  /// How long the last request took to be answered.
  private var setupTime: Nanoseconds = 0

  init(_ download: FileDownload, request: TransportRequest, identities: IdentityRule) {
    self.download = download
    options = download.options
    channel = DownloadChannel(
      isPaced: options.maxBytesPerSecond != nil, fileCount: DescriptorClaim.filesOfDownload)
    self.request = request
    paths = DownloadPaths(destination: download.destination)
    merged = request.options.merged(over: identities.transport.options)
    self.identities = identities
    self.request.delivery = .stream
    self.request.load.download = channel
    // Compression on the fly would make the file impossible to resume.
    if request.headers["Accept-Encoding"] == nil { self.request.headers.add("Accept-Encoding", "identity") }
  }

  /// Only then is the file the resource that its URL names.
  private var getsWholeResource: Bool {
    request.method == .get && request.body == nil && request.headers["Range"] == nil
  }
  private var mayResume: Bool { options.resumes && getsWholeResource && !request.isCacheOnly(in: transport) }
  private var tracksChanges: Bool { options.onlyIfChanged && getsWholeResource }

  func run(_ exchange: @escaping Exchange) async throws -> TransportResponse {
    self.exchange = exchange
    do { return try await cleaningUp { try await fetch(exchange) } } catch let refusal as RangeSource.Refusal
    {
      if refusal.waitEnd > .now { return try answer(to: refusal) }
    }
    // The object has changed, or a signed URL has expired. The request as it was given will tell.
    (options.connections, staged, holdsProgress) = (1, nil, false)
    do { return try await cleaningUp { try await fetch(exchange) } } catch let refusal as RangeSource.Refusal
    {
      return try answer(to: refusal)
    }
  }

  /// Only an answer that the caller rejects is handed on. Any other would be stored as the file.
  private func answer(to refusal: RangeSource.Refusal) throws(TransportError) -> TransportResponse {
    var response = refusal.response
    guard refusal.isFailure, !request.acceptedStatuses.contains(response.statusCode) else {
      throw TransportError(
        kind: .interrupted,
        message:
          "the server answered \(response.statusCode), and not with the range that the download still lacks")
    }
    // A range goes straight to where the first request was led.
    response.redirectedURL = response.redirectedURL ?? redirectedURL
    return response
  }

  /// Writes a response that did not come of this attempt's own request.
  func store(_ response: TransportResponse) async throws -> TransportResponse {
    options.resumes = false
    options.maxBytesPerSecond = nil
    // The body may be coming from a file or a connection that already holds a lease, so waiting could deadlock.
    if response.attachment != nil {
      fileLease.put(transport.budget.overdraw(DescriptorClaim.filesOfDownload))
    }
    return try await cleaningUp {
      try paths.checkDestination()
      return try await storeWhole(response)
    }
  }

  private func cleaningUp(_ work: () async throws -> TransportResponse) async throws -> TransportResponse {
    defer { fileLease.put(nil) }
    do {
      let response = try await work()
      if case .file = response.attachment { return response }
      if holdsProgress { staged?.keep() } else { staged?.discard() }
      return response
    } catch {
      let failure =
        (error as? SystemFailure).map { TransportError(file: $0).sent(wasSent) } ?? error as? TransportError
      // After a full disk, too, the partial file goes: it may be what fills it.
      let wouldRecur = [.file, .checksum, .tooLarge].contains(failure?.kind)
      if holdsProgress && !wouldRecur { staged?.keep() } else { staged?.discard() }
      throw failure?.redirected(to: redirectedURL, by: request.redactionRule) ?? error
    }
  }

  private func fetch(_ exchange: Exchange) async throws -> TransportResponse {
    _ = try download.makeCheck()
    try paths.checkDestination()
    try paths.checkFolder()
    if mayResume, let partial = try await inspectPartialFile(),
      let response = try await resume(partial, exchange)
    {
      return response
    }
    if tracksChanges, let condition = try await freshnessCondition() {
      var conditional = request
      conditional.headers[condition.name] = condition.value
      let response = try await send(conditional, exchange)
      guard response.statusCode == 304 else { return try await storeWhole(response) }
      if condition.isVouchedFor(at: paths.destination, by: response, from: await source(of: response)) {
        return unchanged(response)
      }
    }
    return try await storeWhole(try await send(request, exchange))
  }

  private func inspectPartialFile() async throws -> PartialDownload? {
    guard access(paths.record, F_OK) == 0 else { return nil }
    return try PartialDownload(
      of: download, from: await source(of: nil), paths: paths, lease: try await leaseFiles())
  }

  private func source(of response: TransportResponse?) async -> DownloadSource {
    DownloadSource(
      asked: request.resourceURL, redirectedURL: response?.redirectedURL,
      identity: await identities.identity(of: response, to: request, lastHop: lastHop))
  }

  /// With a response from the engine there is no wait, so that a connection never stands idle for want of a file.
  private func leaseFiles() async throws -> DescriptorLease {
    if let lease = fileLease.take() { return lease }
    do {
      return try await transport.budget.lease(
        .files(DescriptorClaim.filesOfDownload), for: request, in: transport)
    } catch let error as TransportError {
      throw error.sent(wasSent)
    }
  }

  private func unchanged(_ response: TransportResponse) -> TransportResponse {
    var response = response
    response.attachment = .unchangedFile(download)
    return response
  }

  private func send(_ request: TransportRequest, _ exchange: Exchange) async throws -> TransportResponse {
    redirectedURL = nil
    fileLease.put(nil)
    let start = Nanoseconds.now
    let response = try await exchange(request)
    setupTime = .now - start
    lastHop = channel.lastHop.withLock { $0.take() }
    redirectedURL = response.redirectedURL
    wasSent = true
    return response
  }

  /// Nil if the bytes on disk cannot be continued.
  private func resume(_ partial: PartialDownload, _ exchange: Exchange) async throws -> TransportResponse? {
    let plan = partial.plan
    var ranged = request
    plan.apply(to: &ranged)
    let response = try await send(ranged, exchange)
    // A body that is of no use must give its connection up before the next request.
    defer { response.stream?.unreadReader?.close() }
    let source = await source(of: response)
    switch plan.judge(response, from: source) {
    case .other, .replace:
      return try await storeWhole(response)
    case .refetch:
      return nil
    case .append(let length):
      guard let staged = try partial.reopen(for: download, paths: paths, lease: try await leaseFiles()) else {
        return nil
      }
      self.staged = staged
      holdsProgress = true
      var record = plan.record
      record.length = length
      record.note(source)
      var result = try await write(
        response, into: staged, record: record, check: partial.check, overlap: plan.overlap, total: length)
      if result == nil { self.staged.take()?.discard() }
      result?.statusCode = 200
      result?.headers["Content-Range"] = nil
      result?.headers["Content-Length"] = length.map(String.init)
      return result
    }
  }

  private func storeWhole(_ response: TransportResponse) async throws -> TransportResponse {
    guard request.rejection(of: response) == nil,
      download.rejection(ofStatus: response.statusCode, among: request.acceptedStatuses) == nil
    else {
      var rejected = response
      await rejected.keepErrorBody()
      return rejected
    }
    guard response.statusCode != 304 else { return unchanged(response) }
    guard request.method != .head || !download.hasOldContents else {
      throw TransportError(
        kind: .invalidRequest,
        message: "a HEAD has no body, so this download would only empty its destination")
    }
    try request.checkRange(of: response, isFile: true)
    guard !response.isTruncated else {
      throw TransportError(kind: .interrupted, message: "the transport kept only part of the body")
    }
    let hasNoBody = request.method == .head || response.statusCode == 204
    let total =
      isDecoded(response) || hasNoBody || response.headers["Transfer-Encoding"] != nil
      ? (isDecoded(response) ? nil : response.wholeRangeLength)
      : response.headers.contentLength ?? response.wholeRangeLength
    if total == nil { try checkEndCanBeProven(of: response) }
    let staged = try StagedFile(paths, owner: download, lease: try await leaseFiles())
    self.staged = staged
    holdsProgress = false
    staged.removeRecord()
    // A body that has all come, and is written at once, leaves nothing to resume.
    let isAtHand = !channel.isPaced && response.stream?.unreadReader?.hasArrivedWhole == true
    let record =
      mayResume && !isAtHand && staged.canBeResumed
      ? ResumeRecord(response, from: await source(of: response)) : nil
    return try await write(
      response, into: staged, record: record, check: try download.makeCheck(), overlap: 0, total: total)
      ?? response
  }

  /// A compressed stream marks its own end.
  private func checkEndCanBeProven(of response: TransportResponse) throws(TransportError) {
    guard response.hasUnprovenEnd || lastHop?.hasUnprovenEnd == true, !response.wasDecoded,
      download.verifier == nil,
      !options.acceptsUnframedBody
    else { return }
    let cause =
      response.metrics.httpVersion == .http2
      ? "this libcurl does not report a reset HTTP/2 stream" : "ends with its cleartext connection"
    throw TransportError(
      kind: .invalidResponse,
      message:
        "the body has no length, and \(cause), so a cut one would pass for whole. Pass verify, or accept that risk with DownloadOptions.acceptsUnframedBody."
    )
  }

  private func isDecoded(_ response: TransportResponse) -> Bool {
    response.cameCompressed && merged.decompresses != false
  }

  /// Nil if the overlap differs from what is on disk.
  private func write(
    _ response: TransportResponse, into staged: StagedFile, record: ResumeRecord?,
    check: (any DownloadCheck)?, overlap: Int64,
    total: Int64?
  ) async throws -> TransportResponse? {
    let reader = try response.openBody()
    guard let file = staged.file else { return nil }
    defer { reader.close() }
    var wait = try Wait(for: "maxBytesPerSecond", by: request, in: transport, timeoutKind: .interrupted)
    wait.requestWasSent = true
    var writer = try BodyWriter(
      file: file, record: record, total: total, check: check,
      limits: BodyWriter.Limits(
        maxBytes: merged.maxBodyBytes,
        pace: options.maxBytesPerSecond.map { BytePace(bytesPerSecond: $0, wait: wait.throughGracePeriod) }),
      progress: download.progress)
    guard try await writer.matches(overlap: overlap, from: reader) else { return nil }
    let journal = record.map { ResumeJournal($0, of: file, for: staged) }
    var countInRanges: Int64?
    do {
      if let ranges = await rangeSource(beside: response, record: record, total: total) {
        countInRanges = try await writer.copy(
          from: reader, and: ranges, by: options, setupTime: setupTime, budget: transport.budget,
          journal: journal)
      } else {
        try await writer.copy(from: reader, journal: journal)
      }
    } catch {
      holdsProgress = (try? journal?.stop(recordingProgress: true)) ?? false
      throw (error as? TransportError)?.sent(true) ?? error
    }
    try journal?.stop(recordingProgress: false)
    holdsProgress = false
    try writer.verify(wasDecoded: isDecoded(response))
    if response.metrics.cache == .stale { try checkDestination(isEmptyOrEqualTo: file) }
    if tracksChanges { FreshnessTag.mark(file, from: await source(of: response), headers: response.headers) }
    try file.sync()
    var stored = response
    (stored.body, stored.attachment) = (Data(), .file(staged))
    if response.attachment != nil { stored.metrics = reader.finalMetrics(or: response.metrics) }
    if let countInRanges { stored.metrics.bytesReceived = countInRanges }
    return stored
  }

  /// Nil if the rest of the file is to come from this response alone.
  private func rangeSource(beside response: TransportResponse, record: ResumeRecord?, total: Int64?) async
    -> RangeSource?
  {
    let (headers, start) = (response.headers, record?.bytes ?? 0)
    let isWorthSplitting =
      options.connections > 1 && (total ?? 0) - start >= 8 * options.smallestRange && getsWholeResource
      && !response.cameCompressed && response.metrics.cache ?? .miss == .miss
      && (start > 0 || (response.statusCode == 200 && headers.lists("bytes", in: "Accept-Ranges")))
    guard isWorthSplitting || record?.extent ?? 0 > start, let exchange, let total,
      let validator = record?.validator ?? headers.strongValidator
    else { return nil }
    // Another redirect could lead to another copy.
    var direct = response.redirectedURL == nil ? request : lastHop?.request ?? request
    let identity = await source(of: response).identity
    if direct.usesJar(of: transport) {
      // So could a cookie that the first answer has set. Those that it was asked with are for its URL alone.
      direct.storedCookies = identity.request.storedCookies
      direct.options.keepsCookies = false
      direct.options.followsRedirects = false
    }
    // The connections may share one link.
    if let rate = merged.minimumRate, rate.bytesPerSecond > 0 {
      direct.options.minimumRate = MinimumRate(
        bytesPerSecond: max(1, rate.bytesPerSecond / options.connections), over: rate.window)
    }
    return RangeSource(
      like: direct, identity: identity, validator: validator, length: total,
      identities: identities, exchange: exchange)
  }

  /// The destination may have come from a later answer that the cache never saw.
  private func checkDestination(isEmptyOrEqualTo file: OpenFile) throws {
    guard download.hasOldContents, try !OpenFile(paths.destination).hasSameBytes(as: file) else { return }
    throw TransportError(
      kind: .invalidResponse,
      message: "a stale answer from the cache must not replace a file that may be newer")
  }

  private func freshnessCondition() async throws -> FreshnessCondition? {
    let lease = try await leaseFiles()
    defer { withExtendedLifetime(lease) {} }
    guard let file = try OpenFile.ifPossible(paths.destination),
      let condition = FreshnessTag.condition(for: file, from: request.resourceURL)
    else { return nil }
    // A 304 must not vouch for a file that fails its verification.
    guard var check = try download.makeCheck() else { return condition }
    try check.update(with: 0..<Int64(try file.status().st_size), of: file)
    return (try? check.finish()) == nil ? nil : condition
  }
}
