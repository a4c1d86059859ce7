import EndpointCore
import Foundation

/// The ways in which APIs say that a rate limit has been reached.
extension TransportResponse {
  /// The status that the refusal stands for. GitHub's 403 with a wait is a 429, as is AWS's 400 for throttling.
  var effectiveStatus: Int {
    if statusCode == 403 && headers.requestedWait(isLimited: false, now: .current) != nil { return 429 }
    return usualStatus?(self) ?? statusCode
  }

  /// The seconds to wait before this request is sent again.
  func requestedWait(now: Date) -> Double? { headers.requestedWait(isLimited: statusCode == 429, now: now) }

  /// How long a rate limit asks all requests to stay away.
  var requestedHold: Nanoseconds? {
    guard statusCode >= 400, effectiveStatus == 429 else { return nil }
    let span = HeaderFields.obeyedWait(ofSeconds: requestedWait(now: .current))
    return span > 0 ? span : nil
  }
}

extension ResponseFailure {
  /// What a credential's server answered, to be judged like any response.
  var asResponse: TransportResponse { TransportResponse(statusCode: statusCode, headers: headers) }
}
