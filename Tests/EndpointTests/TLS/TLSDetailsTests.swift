import Endpoint
import EndpointCurlEngine
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TLSDetailsTests {
  @Test(
    arguments: [
      (365, 14.1, false), (365, 13.9, true), (90, 9.1, false), (90, 8.9, true), (1, 0.11, false),
      (1, 0.09, true),
    ] as [(Double, Double, Bool)])
  func theNoticeIsTwoWeeksOrATenthOfTheLife(days: Double, left: Double, warns: Bool) {
    let end = Date() + left * 86400
    let certificate = TLSDetails.Certificate(
      subject: "CN=a", issuer: "", names: [], notBefore: end - days * 86400, notAfter: end, pin: "")
    var warnings = ExpiryWarnings()
    #expect((warnings.warning(for: certificate, of: .client, at: Date()) != nil) == warns)
  }
}
