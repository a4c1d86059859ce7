import EndpointCore

/// The value of `Authorization` for HTTP Basic.
func basicAuthorization(user: String, password: String) throws(TransportError) -> String {
  guard !user.utf8.contains(UInt8(ascii: ":")) else {
    throw .invalidRequest("a Basic username cannot hold a colon")
  }
  return "Basic "
    + Data("\(user.trimmingLineBreaks):\(password.trimmingLineBreaks)".utf8).base64EncodedString()
}
