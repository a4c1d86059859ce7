/// A multipart body cannot be read without its boundary, which only the body's own type is sure to have.
extension TransportRequest {
  /// Completes a multipart `Content-Type` of the caller's, such as `multipart/related`.
  @inline(never) package mutating func addBoundary() {
    guard let (own, stated) = multipartTypes, MediaType.boundary(of: stated) == nil else { return }
    headers["Content-Type"] =
      stated + (stated.trimmingPasteMarks.hasSuffix(";") ? "" : ";") + " boundary=" + own
  }

  func checkBoundary() throws(TransportError) {
    guard let (own, stated) = multipartTypes, (MediaType.boundary(of: stated) ?? own).unquoted != own.unquoted
    else {
      return
    }
    throw .invalidRequest(
      "the Content-Type names another boundary than the multipart body has. Leave it out.")
  }

  private var multipartTypes: (ownBoundary: String, stated: String)? {
    guard let type = bodyType, MediaType.isMultipart(type), let own = MediaType.boundary(of: type),
      let stated = headers["Content-Type"],
      MediaType.isMultipart(stated)
    else { return nil }
    return (own, stated)
  }
}

extension MediaType {
  fileprivate static func isMultipart(_ type: String) -> Bool {
    type.utf8.first?.asciiLowercased == UInt8(ascii: "m")
      && type.utf8.prefix(10).equalsIgnoringCase("multipart/".utf8)
  }

  /// With its quotes, if it has any.
  fileprivate static func boundary(of type: String) -> String? {
    guard isMultipart(type) else { return nil }
    return type.split(separator: ";").map { String($0).trimmingPasteMarks }
      .first { $0.lowercased().hasPrefix("boundary=") }.map { String($0.dropFirst("boundary=".count)) }
  }
}
