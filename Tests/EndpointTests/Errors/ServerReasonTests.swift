import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ServerReasonTests {
  func refusal(_ body: String, type: String = "application/json", of endpoint: Endpoint<Data> = raw())
    async throws -> Rejected
  {
    let server = try ScriptedServer { _, peer in peer.respond(400, ["Content-Type": type], body: body.bytes) }
    return try await failure(as: Rejected.self) { try await client(server.url).load(endpoint) }
  }

  @Test(arguments: [
    (#"{"error": true, "reason": "name taken"}"#, "name taken"), (#"{"detail": "Not found."}"#, "Not found."),
    (
      #"{"type":"about:blank","title":"No credit","status":403,"detail":"It costs 50.","balance":30}"#,
      "No credit: It costs 50."
    ),
    (#"{"error":"invalid_grant","error_description":"expired"}"#, "invalid_grant: expired"),
    (#"{"error":{"code":400,"message":"bad key","status":"X"}}"#, "bad key"),
    (#"{"Message":"denied","__type":"a"}"#, "a: denied"),
    (
      #"{"__type":"com.amazonaws.dynamodb.v20120810#ResourceNotFoundException"}"#, "ResourceNotFoundException"
    ),
    (
      #"{"errors":[{"code":"NAME_UNKNOWN","message":"no such name","detail":{"name":"a"}}]}"#,
      "NAME_UNKNOWN: no such name"
    ),
    (#"{"errors":["sealed","again"]}"#, "sealed; again"),
    (#"{"detail":[{"loc":["body"],"msg":"field required"}]}"#, "body: field required"),
    (#"{"message":"Invalid","errors":{"name":["is taken"]}}"#, "Invalid: name: is taken"),
    (#"{"message":["a is short"],"error":"Bad Request"}"#, "Bad Request: a is short"),
    (#"{"error":"no leader","code":14,"message":"no leader"}"#, "no leader"),
    (#"[{"errorCode":"X","message":"m"}]"#, "X: m"), (#""just text""#, "just text"),
    (#"{"error":{"code":"C","message":{"lang":"en","value":"v"}}}"#, "C: v"),
    ("\u{FEFF}\r\n{\"message\":\"a\\u001b[0m\\nb\"}", #"a\u{1B}[0m\nb"#),
    (
      "<?xml version=\"1.0\"?>\n<Error><Code>NoSuchKey</Code><Message>It &apos;is&#39; &#x3C;gone&gt; & lost</Message><Key>k</Key></Error>",
      "NoSuchKey: It 'is' <gone> & lost"
    ),
    (
      "<s:Fault><faultcode>s:Client</faultcode><faultstring xml:lang=\"en\"><![CDATA[a < b]]></faultstring></s:Fault>",
      "s:Client: a < b"
    ),
    (
      "<!DOCTYPE html><html lang=en><head><title>502 Bad Gateway</title></head><body><code>x</code></body></html>",
      "502 Bad Gateway"
    ),
    ("page not found\n", "page not found"), ("[ERROR] no", "[ERROR] no"),
    ("error=bad_code&error_description=It+is+old&state=s", "bad_code: It is old"),
  ])
  func theReasonIsQuoted(body: String, reason: String) async throws {
    let error = try await refusal(body, type: "text/plain")
    #expect(error.serverReason == reason)
    #expect(error.description.hasSuffix("the server answered 400 (\(reason))"))
  }

  @Test(arguments: [
    "", "{}", #"{"token":"t","user":{"message":"m"}}"#, #"{"token":"t","mess"#, "<a><b>c</b></a>", "a\0b",
    String(repeating: "a ", count: 600),
  ])
  func nothingElseOfABodyIsQuoted(body: String) async throws {
    #expect(try await refusal(body).description.hasSuffix("the server answered 400"))
  }

  @Test func aLongReasonIsCutAfterItIsMasked() async throws {
    let secret = String(repeating: "s3cr", count: 1000)
    let padding = String(repeating: "a ", count: 140)
    let error = try await refusal(
      #"{"message":"\#(padding)\#(secret) \#(String(repeating: "b", count: 900_000))"}"#,
      of: raw(headers: ["X-Key": secret]))
    #expect(error.serverReason == padding + "REDACTED…")
  }

  @Test func theDefaultErrorTypeReadsWhatItCan() async throws {
    #expect(
      try await refusal(#"{"error": true, "reason": "name taken"}"#).serverError
        == EndpointDefaultServerError(reason: "name taken"))
  }

  @Test func shortValuesAreMaskedOnlyAsWords() async throws {
    let error = try await refusal(#"{"message":"pin 1 of 100"}"#, of: Endpoint(queryParams: ["pin": "1"]))
    #expect(error.serverReason == "pin REDACTED of 100")
  }

  @Test(arguments: Way.allCases) func whateverWasSentIsMaskedInAnEcho(way: Way) async throws {
    let server = try ScriptedServer { request, peer in
      if request.target == "/first" {
        return peer.respond(307, ["Location": "/hush%20path?sig=hush%2Fsig&hushbare"])
      }
      let said = [
        request.target, request.target.removingPercentEncoding,
        request.headers["Authorization"]?.uppercased(), "hushtoken", request.headers["X-Signature"],
        "hushcookie",
      ]
      peer.respond(401, body: said.compactMap { $0 }.joined(separator: " ").bytes)
    }
    let signing = CurlTransport(options: .init(hasSecretPath: true)).decoratingHops { hop in
      Decorating(hop) { request, hop in
        var request = request
        request.headers["X-Signature"] = "hushsigned"
        request.headers["Cookie"] = "a=b; id=hushcookie"
        return try await hop.send(request)
      }
    }
    let controller = Controller(
      defaultServerUrl: server.url,
      transport: signing.authorizing(origin: server.url) { AccessToken("hushtoken") })
    let error = try await failure(as: Rejected.self) { try await way.load(by: controller, path: "first") }
    #expect(error.serverReason?.hasPrefix("/REDACTED?sig=REDACTED&REDACTED") == true)
    #expect(!error.description.lowercased().contains("hush"))
  }

  @Test func credentialsAndBodiesAreMaskedInAnEcho() async throws {
    let endpoints: [Endpoint<Data>] = [
      Endpoint(username: "me", password: "hu\"sh 1"),
      Endpoint(method: .post, formParams: ["secret": "hu\"sh 1"]),
      Endpoint(method: .post, json: ["a": ["password": "hu\"sh 1"]]),
      Endpoint(method: .post, body: "<a><password>hu\"sh 1</password></a>".bytes),
      Endpoint(method: .post, upload: .multipart([.field("pwd", "hu\"sh 1")])),
    ]
    for endpoint in endpoints {
      #expect(
        try await refusal(#"{"message":"bad: hu\"sh 1, hu%22sh%201, hu\\\"sh 1"}"#, of: endpoint).serverReason
          == "bad: REDACTED, REDACTED, REDACTED")
    }
  }

  @Test func anySecretIsGoneFromAnyText() {
    var random = SeededRandom(seed: 13)
    for _ in 0..<500 {
      let secrets = (0..<3).map { _ in "q" + random.awkwardText(5..<12) }
      let text = (0..<6).map { _ in random.pick(secrets + [random.awkwardText()]) }.joined()
      let masked = SecretMask(secrets).apply(to: Array(text.utf8), keepingFirst: random.pick([.max, 30]))
      #expect(!masked.contains(UInt8(ascii: "q")))
    }
  }

  @Test func oneCatchServesAnyErrorType() async throws {
    struct Complaint: EndpointServerError {
      let error, reason, detail: String?
    }
    let server = try ScriptedServer.json(#"{"detail":"d"}"#, status: 409, headers: ["A": "b"])
    let error = try await failure(as: (any Error).self) {
      try await EndpointController<Complaint>().load(raw(at: server.url))
    }
    let caught = try #require(error as? any ResponseFailure)
    #expect(caught.statusCode == 409)
    #expect(caught.headers["a"] == "b")
    #expect(caught.body.count == 14)
    #expect("\(error)".hasSuffix("(d)"))
  }

  @Test(arguments: [
    ("pässword🙂", #"p\u00e4ssword\ud83d\ude42"#), ("ab/cd+ef12", "ab/cd%2Bef12"),
    ("SEK/RET+9 9", "SEK%2fRET%2b9+9"), ("p&ssW0rd'x", "p&amp;ssW0rd&#39;x"),
    ("abcdefghijklmnopqrstuvwx", "abcdefghijklmnopqrs"),
  ])
  func anEchoIsMaskedHoweverItIsEscapedOrCut(secret: String, echo: String) async throws {
    #expect(
      try await refusal("bad \(echo)...", of: Endpoint(method: .post, json: ["password": secret]))
        .serverReason == "bad REDACTED...")
  }

  @Test func anyDamagedBodyGivesAReasonThatIsShortAndOnOneLine() throws {
    var random = SeededRandom(seed: 13)
    let request = TransportRequest(url: try RequestURL("http://a.test/?key=hushhush"))
    let samples = [
      #"{"error":{"message":"a\n hushhush \ud83d\ude42"},"errors":[{"detail":"b"}]}"#,
      "<E><Code>&#x41;&amp;</Code><Message><![CDATA[hushhush]]></Message></E>",
      "error=a%20b&error_description=hushhush",
      String(repeating: "plain %68ushhush \\u0068 &#104; ", count: 20),
    ]
    var quotedCount = 0
    for _ in 0..<1500 {
      var body = Array(random.pick(samples).utf8)
      for _ in 0..<random.int(0..<4) {
        let start = random.int(body.indices)
        body.replaceSubrange(
          start..<min(body.count, start + random.int(0..<6)),
          with: [random.pick(Array("\"\\<>&;%#{}[]\n\0".utf8) + [0xFF])])
      }
      let rejection = try #require(request.rejection(of: TransportResponse(statusCode: 400)))
      guard
        let reason = Rejected(
          rejection, of: TransportResponse(statusCode: 400, body: Data(body)), to: request
        ).serverReason
      else { continue }
      quotedCount += 1
      #expect(reason.count < 400)
      #expect(!reason.contains("hushhush"))
      #expect(reason.utf8.allSatisfy { !$0.isControl })
    }
    #expect(quotedCount > 500)
  }

  @Test(arguments: [
    (
      #"Bearer realm="a", error="invalid_token", error_description="It expired""#, "",
      "invalid_token: It expired"
    ),
    (
      #"Basic, Bearer ERROR=invalid_token"#, #"{"error":"invalid_token","message":"no"}"#, "invalid_token: no"
    ),
    (#"Bearer error="insufficient_scope", scope="a b""#, "", "insufficient_scope: it needs the scope a b"),
    (#"Bearer error="x", error_description="s3cret-token is old""#, "", "x: REDACTED is old"),
    (#"Bearer realm="error=1""#, "", nil),
  ])
  func aChallengesCauseIsQuoted(challenge: String, body: String, reason: String?) async throws {
    let server = try ScriptedServer.json(body, status: 401, headers: ["WWW-Authenticate": challenge])
    let error = try await failure(as: Rejected.self) {
      try await client(server.url).load(raw(headers: ["Authorization": "Bearer s3cret-token"]))
    }
    #expect(error.serverReason == reason)
  }
}
