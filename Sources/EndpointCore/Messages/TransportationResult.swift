import Foundation
import FoundationNetworking

/// A response in the form that a `Transporter` passes on.
public struct TransportationResult: Sendable, CustomStringConvertible, CustomReflectable {
  package var response: TransportResponse
  private let original: HTTPURLResponse?
  private let url: URL?

  /// Wraps what `URLSession` returned. A response that is not HTTP fails the request as unsupported.
  public init(response: URLResponse, data: Data) {
    original = response as? HTTPURLResponse
    url = response.url
    let fields = (original?.allHeaderFields ?? [:]).map { ("\($0.key)", "\($0.value)") }
    let headers = HeaderFields(Dictionary(fields) { $0 + ", " + $1 })
    self.response = TransportResponse(statusCode: original?.statusCode ?? 0, headers: headers, body: data)
  }

  /// Makes up a response, as a test does.
  public init(code: Int, headerFields: [String: String]? = nil, data: Data = Data()) {
    self.init(
      TransportResponse(statusCode: code, headers: HeaderFields(headerFields ?? [:]), body: data), url: nil)
  }

  package init(_ response: TransportResponse, url: URL?) {
    self.response = response
    self.url = url
    original = nil
  }

  // swift-format-ignore: NeverUseImplicitlyUnwrappedOptionals
  /// The status and the headers. It is never nil: Foundation's only initializer is failable in name alone.
  public var urlResponse: HTTPURLResponse! {
    original
      ?? HTTPURLResponse(
        url: url ?? URL(fileURLWithPath: "/"), statusCode: response.statusCode, httpVersion: nil,
        headerFields: response.headers.dictionary)
  }

  /// The body.
  public var data: Data { response.body }

  /// The status and the body's size.
  public var description: String { response.description }
  /// Hides the URL and the headers from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}

/// Another name for ``TransportationResult``.
public typealias TransporterResponse = TransportationResult
