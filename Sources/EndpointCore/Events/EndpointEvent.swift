import Foundation

/// Something about a server that the rest of a daemon may want to know. A load posts at most one.
public struct EndpointEvent: Sendable, CustomStringConvertible {
  /// What happened.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name.
    public let description: String
    /// The notification that is posted for it.
    public let notificationName: Notification.Name

    /// This machine has no network, or no route to the server.
    public static let unreachable: Kind = Kind(
      description: "unreachable", notificationName: .endpointServerUnreachable)
    /// The network is up, but the server refused, vanished or stayed silent.
    public static let notResponding: Kind = Kind(
      description: "notResponding", notificationName: .endpointServerNotResponding)
    /// The final response was a 401.
    public static let unauthorized: Kind = Kind(
      description: "unauthorized", notificationName: .endpointValidationError401Unauthorized)
    /// An origin that was unreachable or not responding has answered again.
    public static let recovered: Kind = Kind(
      description: "recovered", notificationName: .endpointServerRecovered)
  }

  /// What happened.
  public let kind: Kind
  /// The request's URL, redacted.
  public let url: String
  /// The hop that the event is about, redacted, if redirects had led away from ``url``.
  public let redirectedURL: String?
  /// The error that the load ended with. A recovery has none.
  public let error: (any Error)?

  /// The kind, and the error or else the URL.
  public var description: String { "\(kind): \(error.map { "\($0)" } ?? redirectedURL ?? url)" }
}

extension EndpointEvent.Kind {
  /// The event for a load that failed with this final status or this kind of error, if there is one.
  package init?(status: Int?, failure: TransportError.Kind?) {
    switch (status, failure) {
    case (401, _): self = .unauthorized
    case (_, .unreachable): self = .unreachable
    case (_, .notResponding): self = .notResponding
    default: return nil
    }
  }
}

/// Each is posted to the default center, before the load completes, on a thread that may block. `object` is the
/// controller or communicator, and `userInfo` has "url" (a redacted `String`), "error" and "event".
extension Notification.Name {
  /// See ``EndpointEvent/Kind/unreachable``.
  public static let endpointServerUnreachable: Self = Self("endpointServerUnreachable")
  /// See ``EndpointEvent/Kind/notResponding``.
  public static let endpointServerNotResponding: Self = Self("endpointServerNotResponding")
  /// See ``EndpointEvent/Kind/unauthorized``.
  public static let endpointValidationError401Unauthorized: Self = Self(
    "endpointValidationError401Unauthorized")
  /// See ``EndpointEvent/Kind/recovered``.
  public static let endpointServerRecovered: Self = Self("endpointServerRecovered")
}
