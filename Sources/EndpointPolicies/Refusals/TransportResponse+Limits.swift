import EndpointCore
import Foundation

extension TransportResponse {
  /// How long a 429 asks all requests to stay away. One wrong header must not cut a daemon off for over an hour.
  var requestedHold: Nanoseconds? {
    guard statusCode == 429, let seconds = headers.retryAfter(now: .current), seconds > 0
    else { return nil }
    return Nanoseconds(clamping: Duration(clampingSeconds: min(seconds, 3600)))
  }
}
