import Endpoint
import TestSupport
import TestTraits
import Testing

private struct Invoices: BaseURLEndpointType, MethodProviderType, QueryItemsProviderType,
  RelativeURLStringProviderType
{
  let method: String = .Get
  let queryItems = [NSURLQueryItem(name: "due by", value: "a+b")]
  let relativeURLString = "invoices?open=1"
}

private enum Ledger: BaseURLEndpointType, MethodProviderType, HeaderFieldsProviderType {
  case read, clear

  var method: String { self == .read ? .Get : .Delete }
  var headerFields: [String: String] { ["X-Case": "\(self)"] }
}

private struct Bare: BaseURLEndpointType, MethodProviderType {
  let method: String = .Head
}

// swift-format-ignore: AlwaysUseLowerCamelCase
private final class Absolute: EndpointType, MethodProviderType, URLProviderType {
  let method: String = .Post
  let URL: NSURL?

  init(_ text: String) { URL = NSURL(string: text) }
}

// swift-format-ignore: AlwaysUseLowerCamelCase
private struct Everything: EndpointType, MethodProviderType, URLProviderType, HeaderFieldsProviderType,
  QueryItemsProviderType
{
  let method: String = .Put
  let URL: URL?
  var headerFields = ["X-A": "1"]
  let queryItems = [URLQueryItem(name: "k", value: "é"), URLQueryItem(name: "k", value: nil)]
}

private struct ByHand: EndpointType {
  let url: URL

  var endpoint: NSURLRequest? { NSURLRequest(url: url) }
}

private struct ByHandAsValue: EndpointType {
  let request: URLRequest?
}

private struct ByHandForBase: BaseURLEndpointType {
  func requestWithBaseURL(baseURL: NSURL) -> NSURLRequest? {
    baseURL.appendingPathComponent("own").map { NSURLRequest(url: $0) }
  }
}

private struct Forgetful: EndpointType, BaseURLEndpointType {}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ProviderTests {
  let server: ScriptedServer
  let controller: Controller

  init() throws {
    server = try .json(#"{"id":5}"#)
    controller = client(URL(string: "\(server.url)/v1/"))
  }

  var sent: [String] { server.requests.map { "\($0.method) \($0.target)" } }

  @Test func baseURLProvidersBuildAndSendTheirRequests() async throws {
    controller.addAuthBearer(authToken: "t")
    #expect(try await controller.load(Invoices(), as: Plan.self).id == 5)
    let plan: Plan = try await controller.load(Ledger.clear, baseURL: server.url)
    #expect(plan.id == 5 && sent == ["GET /v1/invoices?open=1&due%20by=a%2Bb", "DELETE /"])
    #expect(
      server.requests[1].headers["X-Case"] == "clear"
        && server.requests[1].headers["Authorization"] == "Bearer t")
    let base = try #require(NSURL(string: "http://one.test/a/"))
    #expect(
      Invoices().requestWithBaseURL(baseURL: base)?.url?.absoluteString
        == "http://one.test/a/invoices?open=1&due%20by=a%2Bb")
    #expect(
      Bare().requestWithBaseURL(server.url)?.httpMethod == "HEAD"
        && Ledger.read.requestWithBaseURL(base)?.httpMethod == "GET")
  }

  @Test func urlProvidersBuildAndSendTheirRequests() async throws {
    #expect(try await controller.load(Absolute("\(server.url)/a%2Fb"), as: Data.self).text == #"{"id":5}"#)
    _ = try await controller.load(Everything(URL: URL(string: "\(server.url)/e?z=1")), as: Plan.self)
    #expect(sent == ["POST /a%2Fb", "PUT /e?z=1&k=%C3%A9&k"] && server.requests[1].headers["X-A"] == "1")
    #expect(
      Everything(URL: server.url).request == Everything(URL: server.url).endpoint
        && Everything(URL: nil).request == nil)
  }

  @Test func handWrittenRequestsWorkInEitherSpelling() async throws {
    let all: [any EndpointType] = [
      ByHand(url: server.url / "a"), ByHandAsValue(request: URLRequest(url: server.url / "b")),
    ]
    #expect(
      all.map { $0.request?.url?.path } == ["/a", "/b"] && all.map { $0.endpoint?.url?.path } == ["/a", "/b"])
    for provider in all { _ = try await controller.load(provider, as: Plan.self) }
    _ = try await controller.load(ByHandForBase(), as: Plan.self)
    #expect(sent == ["GET /a", "GET /b", "GET /v1/own"])
    #expect(Forgetful().request == nil && Forgetful().requestWithBaseURL(server.url) == nil)
  }

  @Test func aBadPartIsNamed() async throws {
    let error = try await failure {
      try await controller.load(Everything(URL: server.url, headerFields: ["X-A": "1\r\n"]), as: Plan.self)
    }
    #expect(error.kind == .invalidRequest && error.description.contains("X-A") && sent.isEmpty)
  }

  @Test func theMethodNamesAreThere() {
    #expect(
      [.Get, .Head, .Post, .Put, .Patch, .Delete, .Options, .Trace, .Connect].joined(separator: " ") as String
        == "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT")
  }

  @Test func providersAloneAlsoGiveAnNSURLRequest() throws {
    let base = try #require(NSURL(string: "http://one.test/"))
    let requests: [NSURLRequest?] = [
      Bare().requestWithBaseURL(baseURL: base), Bare().requestWithBaseURL(base),
      Bare().requestWithBaseURL(baseURL: base as URL),
      Absolute("http://one.test/").request, Absolute("http://one.test/").endpoint,
    ]
    #expect(requests.map { $0?.url?.host } == Array(repeating: "one.test", count: 5))
    let inferred = (Bare().requestWithBaseURL(baseURL: base), Absolute("http://one.test/").request)
    #expect(type(of: inferred) == (URLRequest?, URLRequest?).self)
  }
}
