extension TransportRequest {
  /// Refuses a 206 with a part of the body that nobody asked for, as it would pass for the whole.
  ///
  /// Some APIs also answer a listing with a 206, and a range of items or none. Only a file must not be that.
  @inline(never) func checkRange(of response: TransportResponse, isFile: Bool) throws(TransportError) {
    guard response.statusCode == 206 || (isFile && response.isPartInA200), method != .head, !asksForRange
    else { return }
    let header = response.headers["Content-Range"]
    if let length = response.wholeRangeLength {
      let sent =
        response.headers.contentLength
        ?? (response.attachment == nil && !response.isTruncated && !response.cameCompressed
          ? Int64(response.body.count) : nil)
      if sent ?? length == length { return }
    } else if !isFile && header?.lowercased().hasPrefix("bytes") != true
      && !MediaType.matches(response.headers["Content-Type"] ?? "", pattern: "multipart/byteranges")
    {
      return
    }
    throw TransportError(
      kind: .invalidResponse,
      message:
        "the server sent part of the \(isFile ? "file" : "body") (\(response.statusCode)), unasked. Send a Range header if a part is wanted."
    )
  }

  /// Azure's header is `x-ms-range`, and some services take the range in the query.
  private var asksForRange: Bool {
    headers.contains { $0.name.lowercased().hasSuffix("range") } || url.hasQueryValue(for: "range")
      || acceptedStatuses == .list([206])
  }
}

extension TransportResponse {
  /// Some servers honour a range and leave the status as it was.
  var isPartInA200: Bool {
    guard statusCode == 200, let range = headers["Content-Range"].flatMap(ContentRange.init) else {
      return false
    }
    let isWhole =
      (range.first == 0 && range.last + 1 == range.length)
      || (range.length != nil && headers.contentLength == range.length)
    return !isWhole
  }

  /// The length that a 206 promises, if its range is the whole body.
  var wholeRangeLength: Int64? {
    guard statusCode == 206, let range = headers["Content-Range"].flatMap(ContentRange.init) else {
      return nil
    }
    return range.first == 0 && range.last + 1 == range.length ? range.length : nil
  }
}
