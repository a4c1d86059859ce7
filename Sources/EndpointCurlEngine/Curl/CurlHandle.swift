internal import CCurl
import EndpointCore

/// A curl easy handle, with a check on each option that is set.
protocol CurlHandle {
  var raw: UnsafeMutableRawPointer { get }

  /// Has the handle call us for each handshake.
  func installTLSCallback() throws(TransportError)
}

extension CurlHandle {
  func set(_ option: CURLoption, _ value: Int) throws(TransportError) {
    try check(ep_set_long(raw, option, value), option)
  }

  func set(_ option: CURLoption, _ text: String?) throws(TransportError) {
    // C would take the NUL for the end, and use a path or a password that nobody gave.
    guard text?.utf8.contains(0) != true else {
      throw .invalidRequest("the option \(Self.name(of: option)) holds a NUL")
    }
    try check(ep_set_string(raw, option, text), option)
  }

  func set(_ option: CURLoption, pointer: UnsafeRawPointer?) throws(TransportError) {
    try check(ep_set_pointer(raw, option, pointer), option)
  }

  /// An option that did not take fails the request: it may be the one that protects it.
  func check(_ code: CURLcode, _ option: CURLoption) throws(TransportError) {
    guard code != CURLE_OK else { return }
    let message =
      "libcurl refused the option \(Self.name(of: option)): \(String(cString: curl_easy_strerror(code)))"
    var error = TransportError.invalidRequest(message)
    error.curlCode = Int(code.rawValue)
    throw error
  }

  private static func name(of option: CURLoption) -> String {
    curl_easy_option_by_id(option)?.pointee.name.map { String(cString: $0) } ?? "\(option.rawValue)"
  }
}
