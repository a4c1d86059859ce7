import Endpoint
import EndpointSigning
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SignatureTests {
  static let signer = AWSSigner(
    region: "us-east-1", credentials: AWSCredentials(accessKeyID: "agent", secretAccessKey: "sesame"))

  let key = AWSCredentials(
    accessKeyID: "AKIDEXAMPLE", secretAccessKey: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY")
  let clock = JumpingClock()

  /// The values are those of AWS's published test suite for Signature Version 4.
  @Test(arguments: [
    ("/", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
    ("/example1/example2/../..", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
    ("/?Param2=value2&Param1=value1", "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"),
  ])
  func awsOwnExamplesAreMatched(target: String, signature: String) async throws {
    let server = try ScriptedServer.json()
    let signer = AWSSigner(
      service: "service", region: "us-east-1", clock: (clock, Date(timeIntervalSince1970: 1_440_938_160.5))
    ) { [key] in key }
    _ = try await CurlTransport().signing(origin: server.url, with: signer).send(
      TransportRequest(
        url: try RequestURL("\(server.url)\(target)"), headers: ["Host": "example.amazonaws.com"]))
    #expect(
      server.requests[0].headers["Authorization"]
        == "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, SignedHeaders=host;x-amz-date, Signature=\(signature)"
    )
  }

  @Test func eachHopIsSignedAnewAndOnlyForItsOrigin() async throws {
    let other = try ScriptedServer.json()
    let server = try ScriptedServer { [url = other.url] request, peer in
      peer.respond(
        request.number == 1 ? 503 : 307,
        ["Location": request.number == 2 ? "/moved" : "\(url)", "Retry-After": "5"])
    }
    let signer = AWSSigner(region: "r", clock: (clock, Date())) {
      AWSCredentials(accessKeyID: "id", secretAccessKey: "s", sessionToken: "t")
    }
    try await Controller(
      transport: CurlTransport().signing(origin: server.url, with: signer).retrying(clock: clock)
    ).load(raw(at: server.url))
    #expect(Set(server.requests.compactMap { $0.headers["Authorization"] }).count == 3)
    #expect(!other.requests[0].head.lowercased().contains(/amz|authorization/))
  }

  @Test func theCacheKeepsKeysApart() async throws {
    let site = try CachedServer()
    let engine = CurlTransport(cache: site.cache)
    for (id, expected) in [("a", "1 miss"), ("b", "2 miss"), ("a", "1 fresh")] {
      let signer = AWSSigner(region: "r", credentials: AWSCredentials(accessKeyID: id, secretAccessKey: "s"))
      #expect(
        try await Controller(
          defaultServerUrl: site.server.url, transport: engine.signing(origin: site.server.url, with: signer)
        ).ask() == expected)
    }
    #expect(try await site.client().ask() == "3 miss")
  }

  @Test(arguments: [RequestMethod.put, .post]) func s3sErrorInsideA200IsA500(method: RequestMethod)
    async throws
  {
    let server = try ScriptedServer { request, peer in
      let error = "<Error><Code>InternalError</Code><Message>Try again.</Message></Error>"
      let body = request.number == 4 ? "<DeleteResult>\(error)</DeleteResult>" : error
      peer.respond(
        200, ["Content-Type": "application/xml"],
        body: "<?xml version=\"1.0\"?>\n\(String(repeating: " ", count: 5000))\(body)".bytes)
    }
    let signing = CurlTransport().signing(origin: server.url, with: Self.signer)
    let api = Controller(defaultServerUrl: server.url, transport: signing)
    let error = try await failure(as: Rejected.self) {
      try await api.send(method, "key") as EndpointResponse<Data>
    }
    #expect(error.statusCode == 500)
    #expect(error.serverReason == "InternalError: Try again.")
    #expect(try await (api.get("key") as String).contains("<Error>"))
    var policy = RetryPolicy(initialDelay: .zero)
    policy.statusCodes = [500]
    let _: EndpointResponse<Data> = try await Controller(
      defaultServerUrl: server.url, transport: signing.retrying(policy)
    )
    .send(method, "key", options: TransferOptions(isSafeToRepeat: true))
    #expect(server.requests.count == 4)
  }

  @Test(arguments: ["\n  ", "<!-- a --><!-- b --><!-- c --><Error></Error>"])
  func soIsA200ThatNeverGotToItsResult(rest: String) async throws {
    let server = try ScriptedServer.json("<?xml version=\"1.0\"?>" + rest)
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport().signing(origin: server.url, with: Self.signer))
    #expect(try await failure(as: Rejected.self) { try await api.post("key?uploadId=1") }.statusCode == 500)
  }

  @Test(arguments: [(RequestMethod.get, ""), (.put, "if-none-match;")])
  func whatAProxyDropsFromAReadIsNotSigned(method: RequestMethod, more: String) async throws {
    let server = try ScriptedServer.json()
    let headers: HeaderFields =
      method == .get
      ? ["Range": "bytes=1-", "If-Range": "\"a\"", "If-None-Match": "\"b\""] : ["If-None-Match": "*"]
    _ = try await CurlTransport().signing(origin: server.url, with: Self.signer).send(
      TransportRequest(method: method, url: try RequestURL(server.url), headers: headers))
    #expect(
      server.requests[0].headers["Authorization"]?.contains("=host;\(more)x-amz-content-sha256;x-amz-date,")
        == true)
  }

  @Test(arguments: ["aoss", "glacier"]) func theBodysHashIsSentAndSignedWhereItIsWanted(service: String)
    async throws
  {
    let server = try ScriptedServer.json()
    let signer = AWSSigner(service: service, region: "r", credentials: key)
    try await Controller(transport: CurlTransport().signing(origin: server.url, with: signer))
      .load(raw(at: server.url, method: .post, body: "abc".bytes))
    #expect(server.requests[0].headers["X-Amz-Content-Sha256"]?.hasPrefix("ba7816bf8f01cfea") == true)
    #expect(server.requests[0].headers["Authorization"]?.contains(";x-amz-content-sha256;") == true)
  }
}
