import EndpointCore
import Foundation

/// Decides when to warn of a certificate's expiry: once a day for each. It reads no clock itself.
package struct ExpiryWarnings {
  package enum Owner: Equatable {
    case client
    case server(Origin)
  }

  private static let day: TimeInterval = 86400
  private static let longestNotice: TimeInterval = 14 * day
  /// Past this many warnings in a day, further ones wait for the next.
  private static let capacity: Int = 1024
  private var lastWarnings: [TLSDetails.Certificate: Date] = [:]

  package init() {}

  /// Nil if the certificate has long to go, or has had its warning today.
  package mutating func warning(for certificate: TLSDetails.Certificate, of owner: Owner, at now: Date)
    -> String?
  {
    let life = certificate.notAfter.timeIntervalSince(certificate.notBefore)
    let left = certificate.notAfter.timeIntervalSince(now)
    guard left <= min(Self.longestNotice, life / 10) else { return nil }
    func isToday(_ date: Date) -> Bool { abs(now.timeIntervalSince(date)) < Self.day }
    guard lastWarnings[certificate].map(isToday) != true else { return nil }
    if lastWarnings.count >= Self.capacity { lastWarnings = lastWarnings.filter { isToday($0.value) } }
    guard lastWarnings.count < Self.capacity || owner == .client else { return nil }
    lastWarnings[certificate] = now
    let whose =
      if case .server(let origin) = owner { "the certificate of \(origin)" } else { "our client certificate" }
    let when = left > 0 ? "expires in \(Self.text(of: left))" : "expired \(Self.text(of: -left)) ago"
    return "\(whose) (\(certificate.label)) \(when), at \(certificate.notAfter.readableText)"
  }

  private static func text(of span: TimeInterval) -> String {
    let units: [(seconds: TimeInterval, name: String)] = [(day, "days"), (3600, "hours"), (60, "minutes")]
    guard let unit = units.first(where: { span >= 2 * $0.seconds }) else { return "\(Int(span)) s" }
    return "\(Int(span / unit.seconds)) \(unit.name)"
  }
}
