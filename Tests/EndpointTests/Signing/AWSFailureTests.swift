import Endpoint
import EndpointSigning
import TestSupport
import TestTraits
import Testing

/// AWS's refusals, in the forms of its XML and JSON protocols.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AWSFailureTests {
  let asked = Shared(0)
  let clock = JumpingClock()

  static func xml(_ code: String) -> String {
    "<Error><Code>\(code)</Code><Message>m</Message><Key>ExpiredToken SlowDown</Key></Error>"
  }

  func signer(_ service: String = "s3", token: String? = nil) -> AWSSigner {
    AWSSigner(service: service, region: "us-east-1") { [asked] in
      AWSCredentials(accessKeyID: "id\(asked.increment())", secretAccessKey: "s", sessionToken: token)
    }
  }

  func api(_ server: ScriptedServer, _ signer: AWSSigner) -> Controller {
    Controller(
      defaultServerUrl: server.url, transport: CurlTransport().signing(origin: server.url, with: signer))
  }

  func refusingOnce(_ status: Int, _ body: String, _ headers: HeaderFields = [:]) throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      guard request.number == 1 else { return peer.respond() }
      peer.respond(status, headers, body: request.method == "HEAD" ? Data() : body.bytes)
    }
  }

  @Test(
    arguments: [
      (500, xml("InternalError"), true), (400, xml("RequestTimeout"), true), (503, xml("SlowDown"), true),
      (200, xml("InternalError"), true),
      (400, #"{"__type":"com.amazon.coral.availability#ThrottlingException"}"#, true),
      (400, "<Response><Errors>\(xml("RequestLimitExceeded"))</Errors></Response>", true),
      (400, xml("InvalidArgument"), false), (403, xml("AccessDenied"), false),
      (501, xml("NotImplemented"), false),
    ], [false, true])
  func whatAWSWantsRetriedIsRetriedInEitherOrder(refusal: (Int, String, Bool), signsOutside: Bool)
    async throws
  {
    let server = try refusingOnce(refusal.0, refusal.1)
    let transport: any HTTPTransport =
      signsOutside
      ? CurlTransport().retrying(clock: clock).signing(origin: server.url, with: signer())
      : CurlTransport().signing(origin: server.url, with: signer()).retrying(clock: clock)
    _ = try? await Controller(transport: transport).load(raw(at: server.url, method: .put))
    #expect(server.requests.count == (refusal.2 ? 2 : 1))
    #expect(asked.value == 1)
  }

  @Test func aCompressedThrottlingRepeatsAPOSTOnlyByThePolicy() async throws {
    let body = try shell("gzip", input: #"{"__type":"a#ProvisionedThroughputExceededException"}"#.bytes)
    for repeats in [false, true] {
      let server = try ScriptedServer { request, peer in
        request.number == 1 ? peer.respond(400, ["Content-Encoding": "gzip"], body: body) : peer.respond()
      }
      let transport = CurlTransport().retrying(RetryPolicy(repeatsAfterRateLimit: repeats), clock: clock)
        .signing(origin: server.url, with: signer("dynamodb"))
      _ = try? await Controller(transport: transport).load(raw(at: server.url, method: .post))
      #expect(server.requests.count == (repeats ? 2 : 1))
    }
  }

  @Test func aHEADOfAMissingObjectKeepsTheKey() async throws {
    let server = try ScriptedServer { _, peer in peer.respond(403) }
    let api = api(server, signer(token: "t"))
    for _ in 1...5 {
      _ = try await failure(as: Rejected.self) { try await api.load(raw("k", method: .head)) }
    }
    #expect(asked.value == 1)
    #expect(server.requests.count == 5)
  }

  @Test(arguments: [
    (RequestMethod.head, 400, "", ""), (.get, 400, xml("ExpiredToken"), ""),
    (.get, 403, xml("InvalidAccessKeyId"), ""),
    (.post, 400, #"{"__type":"UnrecognizedClientException"}"#, ""),
    (.get, 403, "{}", "ExpiredTokenException:http://a/"),
  ])
  func aRefusedKeyIsReplaced(method: RequestMethod, status: Int, body: String, type: String) async throws {
    let server = try refusingOnce(status, body, type.isEmpty ? [:] : ["x-amzn-ErrorType": type])
    try await api(server, signer(token: "t")).load(raw(method: method))
    #expect(asked.value == 2)
  }

  @Test(arguments: [RequestMethod.get, .head, .post], [-7200, 7200])
  func aWrongClockIsCorrected(method: RequestMethod, lead: Int) async throws {
    let server = try ScriptedServer { request, peer in
      let time = Date() + Double(lead)
      let signed = try! Date(
        request.headers["X-Amz-Date"]!,
        strategy: .iso8601.year().month().day().dateSeparator(.omitted).time(
          includingFractionalSeconds: false
        )
        .timeSeparator(.omitted).timeZone(separator: .omitted))
      guard abs(signed.timeIntervalSince(time)) > 900 else { return peer.respond() }
      peer.respond(
        403, ["Date": HTTPDate.format(secondsSince1970: Int(time.timeIntervalSince1970))!],
        body: request.method == "HEAD" ? Data() : Self.xml("RequestTimeTooSkewed").bytes)
    }
    let api = api(server, signer())
    try await concurrently(10) { _ in try await api.load(raw(method: method)) }
    let before = server.requests.count
    try await api.load(raw(method: method))
    #expect(server.requests.count == before + 1)
    #expect(asked.value == 1)
  }

  @Test func aServerWhoseClockKeepsJumpingIsAskedTwice() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        403, ["Date": HTTPDate.format(secondsSince1970: 1_000_000 * request.number)!],
        body: Self.xml("RequestTimeTooSkewed").bytes)
    }
    _ = try await failure(as: Rejected.self) { try await api(server, signer()).load(raw()) }
    #expect(server.requests.count == 2)
  }

  @Test(arguments: [
    (
      301, "x-amz-bucket-region", "eu-west-2",
      "The bucket is in the region eu-west-2, and the signer's is us-east-1."
    ),
    (400, "x-amz-bucket-region", "eu-west-2", "region eu-west-2"),
    (
      404, "x-amzn-ErrorType", "ResourceNotFoundException:http://a/", "Its code is ResourceNotFoundException."
    ),
  ])
  func aCauseInAHeaderIsInTheError(status: Int, name: String, value: String, text: String) async throws {
    let server = try refusingOnce(status, "", [name: value])
    let error = try await failure(as: Rejected.self) {
      try await api(server, signer()).load(raw(method: .head))
    }
    #expect(error.description.contains(text))
  }

  @Test func anOrdinary400RepeatsNoPOSTAndKeepsTheKey() async throws {
    let server = try refusingOnce(400, #"{"message":"row 7 is bad"}"#)
    _ = try await failure(as: Rejected.self) {
      try await api(server, signer("es", token: "t")).load(raw(method: .post))
    }
    #expect(server.requests.count == 1)
    #expect(asked.value == 1)
  }

  @Test func aTokenThatAHeaderEchoesIsMasked() async throws {
    let token = "FwoGZXIvYXdzEBYaDHh0aGlzaXNhdG9rZW4"
    let server = try refusingOnce(403, "", ["X-Amz-Error-Code": "bad \(token)"])
    let error = try await failure(as: Rejected.self) {
      try await api(server, signer(token: token)).load(raw())
    }
    #expect(error.description.contains("Its code is bad REDACTED"))
  }
}
