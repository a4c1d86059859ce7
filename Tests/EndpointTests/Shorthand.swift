import Endpoint
import TestSupport
import Testing

typealias Controller = EndpointController<EndpointDefaultServerError>
typealias Rejected = ResponseError<EndpointDefaultServerError>

struct Plan: Codable, Equatable, Sendable {
  var id: Int
}

/// A controller with a transport of its own.
func client(_ url: URL? = nil, _ options: TransferOptions = TransferOptions(), log: LogEntryHandler? = nil)
  -> Controller
{
  Controller(
    defaultServerUrl: url, transport: CurlTransport(options: options),
    callbackQueue: DispatchQueue(label: "test"), log: log)
}

/// An endpoint that returns any body as it is.
func raw(
  _ path: String = "", at url: URL? = nil, method: EndpointHttpMethod = .get, headers: [String: String] = [:],
  body: Data? = nil, upload: RequestBody? = nil, _ options: TransferOptions = TransferOptions()
) -> Endpoint<Data> {
  Endpoint(
    serverUrl: url, pathPrefix: path, method: method, headers: headers, mimeTypes: ["*/*"], body: body,
    upload: upload, options: options)
}

func raw(_ options: TransferOptions) -> Endpoint<Data> { raw("", options) }

extension TransferOptions {
  func with(_ change: (inout TransferOptions) -> Void) -> TransferOptions {
    var options = self
    change(&options)
    return options
  }
}

/// Collects the notifications of one controller. They are posted before a load returns.
final class EventRecorder: Sendable {
  private let posted = Shared<[EndpointEvent]>()
  private let observer = Shared<(any NSObjectProtocol)?>(nil)

  init(_ sender: AnyObject) {
    observer.value = observeNotifications(from: sender) { [posted] note in
      if let event = note.userInfo?["event"] as? EndpointEvent, event.kind.notificationName == note.name {
        posted.append(event)
      }
    }
  }

  deinit { observer.value.map(NotificationCenter.default.removeObserver) }

  var events: [EndpointEvent] { posted.value }
  var kinds: [EndpointEvent.Kind] { events.map(\.kind) }
}

/// Swift 6.2's Foundation matches no `object:` that is not an `NSObject`.
func observeNotifications(
  _ name: Notification.Name? = nil, from sender: AnyObject, _ hear: @escaping @Sendable (Notification) -> Void
) -> any NSObjectProtocol {
  NotificationCenter.default.addObserver(forName: name, object: nil, queue: nil) {
    [id = ObjectIdentifier(sender)] in
    if $0.object.map({ ObjectIdentifier($0 as AnyObject) }) == id { hear($0) }
  }
}

/// Loads an endpoint that must fail with this kind, and with the one event, or none, that goes with it.
@discardableResult
func expectFailure(
  _ kind: TransportError.Kind, _ endpoint: Endpoint<some Any>, by controller: Controller = client(),
  sourceLocation: SourceLocation = #_sourceLocation
) async throws -> TransportError {
  let recorder = EventRecorder(controller)
  let error = try await failure { try await controller.load(endpoint) }
  #expect(error.kind == kind, "\(error)", sourceLocation: sourceLocation)
  let expected: [EndpointEvent.Kind] =
    kind == .unreachable ? [.unreachable] : kind == .notResponding ? [.notResponding] : []
  #expect(recorder.kinds == expected, sourceLocation: sourceLocation)
  return error
}
