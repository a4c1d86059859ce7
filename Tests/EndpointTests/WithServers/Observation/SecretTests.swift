import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Plants a secret in every place that can hold one, and reads all that the library says.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SecretTests {
  let said = Shared<[String]>()

  @Sendable func show(_ value: Any) {
    var dumped = ""
    // An error keeps the response's body and its cause for the program, and says so.
    if !(value is any Error) && !(value is EndpointEvent) && !(value is LoadStep.Outcome) {
      dump(value, to: &dumped)
    }
    said.append(
      "\(value) \(String(reflecting: value)) \((value as? any Error)?.localizedDescription ?? "") \(dumped)")
  }

  /// Also in base64, as Basic credentials and keys are.
  func expectNoSecret(among others: [String] = [], sourceLocation: SourceLocation = #_sourceLocation) {
    let forms =
      [
        "hush", "sesame", "agent:sesame".bytes.base64EncodedString(),
        "hushuser:hushpass".bytes.base64EncodedString(),
      ] + others
    let lines = said.value.flatMap { $0.split(separator: "\n") }
    #expect(
      lines.filter { line in forms.contains { line.lowercased().contains($0.lowercased()) } } == [],
      sourceLocation: sourceLocation)
  }

  @Test(arguments: [0, 4000]) func noneIsInATraceALogAnErrorOrADescription(bodyBytes: Int) async throws {
    let server = try ScriptedServer { request, peer in
      let token = request.headers["Authorization"] ?? ""
      let echo = String(decoding: try! JSONEncoder().encode(request.head + request.body.text), as: UTF8.self)
      let headers: HeaderFields = [
        "Set-Cookie": "id=hushcookie2; Path=/", "X-Token": "hushheader2", "ETag": token,
        "WWW-Authenticate": "Bearer hushchallenge",
      ]
      switch request.query("do") {
      case nil:
        peer.respond(json: #"{"access_token":"hushtoken\#(request.number)","refresh_token":"hushrefresh"}"#)
      case "1": peer.respond(401, headers, json: #"{"message":\#(echo)}"#)
      case "2": peer.respond(200, headers, json: #"{"id":\#(echo),"session":"hushcookie2"}"#)
      case "3": peer.respond(307, ["Location": "/hushpath2?do=1&sig=hushsignature"])
      case "4": peer.respond(302, ["Location": "ftp://hushuser:hushpass@host/hushpath?hushquery"])
      default:
        peer.write(
          "HTTP/1.1 500 \(token)\r\nServer: \(request.headers["X-Key"] ?? "")\r\n \(token)\r\nX-Cut: hush")
      }
      if request.query("do") == "5" { peer.close() }
    }
    var options = TransferOptions(
      tls: TLSOptions(
        identity: .files(
          certificate: Fixtures.tls("alice.pem"), key: Fixtures.tls("alice-encrypted.key"), password: "sesame"
        )),
      proxy: .url(URL(string: "http://agent:sesame@127.0.0.1:\(RealServer.proxy.port)")!), keepsCookies: true,
      hasSecretPath: true)
    options.trace = TraceOptions(bodyBytes: bodyBytes)
    let (engine, listener, figures) = (
      CurlTransport(options: options, log: show), Listener(), TelemetryTests.Figures()
    )
    try engine.setCookie(CurlTransport.Cookie(name: "sid", value: "hushcookie1", domain: "127.0.0.1"))
    let source = TokenSource.clientCredentials(
      tokenURL: server.url / "hushpath3", clientID: "hushclient", clientSecret: "hushsecret",
      sendsSecretInBody: true)
    let transport = engine.observed(by: listener).observed(by: MetricsRecorder(sink: figures)).authorizing(
      origin: server.url, source: source
    ).retrying(RetryPolicy(initialDelay: .zero))
    let bodies: [RequestBody] = [
      .json(["password": "hushjson"]), .form(["client_secret": "hushform"]),
      .json(["api_key": "hushzipped"]).gzipped(),
      .multipart([.field("token", "hushpart")]), .data("<Secret>hushxml</Secret>".bytes),
    ]
    for userInfo in ["", "hushuser:hushpass@"] {
      let api = try EndpointClient(
        baseURL: "http://\(userInfo)127.0.0.1:\(server.port)/hushpath1?key=hushquery1",
        headers: ["X-Key": "hushheader1"], transport: transport)
      let recorder = EventRecorder(api)
      for (index, body) in bodies.enumerated() {
        show(
          try await failure(as: (any Error).self) {
            try await api.put(
              "\("hushid")?hushbareword", body: body, query: ["do": "\(index + 1)", "token": "hushquery2"],
              headers: ["Cookie": "own=hushcookie3"]) as Plan
          })
      }
      let request = try api.transportRequest(
        for: Endpoint<Data>(pathPrefix: "hushpath4", method: .put, upload: bodies[0]))
      for value in [request, request.curlCommand, request.headers, request.body as Any] + recorder.events {
        show(value)
      }
    }
    for (step, outcome) in listener.ends.value {
      for value in [
        step, outcome, step.spanName, step.startAttributes, outcome.endAttributes, outcome.errorText as Any,
      ] as [Any] { show(value) }
    }
    for value in [
      options, options.tls, options.proxy as Any, engine.cookies, engine.statistics, engine.transportContext,
      engine,
      source, figures.all.value,
    ] as [Any] { show(value) }
    #expect(said.value.count { $0.contains("> Proxy-Authorization: Basic REDACTED") } >= 10)
    #expect(said.value.contains { $0.contains(#"< {"message":"PUT http"#) } == (bodyBytes > 0))
    // The token source's own form shows the client's id, which is no secret.
    said.value = said.value.map { $0.replacing("client_id=hushclient", with: "") }
    expectNoSecret()
  }

  @Test func noneIsInAFaultOfTheConfiguration() async throws {
    let key = try Fixtures.tlsText("alice.key")
    let variables = [
      "A_TLS_IDENTITY_PASWORD": "hush1", "A_PROXY": "gopher://u:hush2@h", "A_PROXY_URL": "http://u:hush3",
      "A_TLS_IDENTITY_PASSWORD": "hush4",
      "a_tls_identity_password": "hush5", "A_TLS_IDENTITY_KEY": key, "A_OWN_SECRET": "hush6",
    ]
    show(SettingsReader(environment: variables, prefix: "A_"))
    show(
      try await failure(as: ConfigurationError.self) {
        try TransferOptions(environment: variables, prefix: "A_")
      })
    show(
      try await failure(as: DecodingError.self) {
        try JSONDecoder().decode(
          TransferOptions.self, from: #"{"proxy":{"url":"u:hush7@h:x","pass":"hush8"}}"#.bytes)
      })
    let identities: [TLSOptions.Identity] = [
      .files(certificate: key, key: key, password: "hush9"),
      .pem(certificate: try Fixtures.tlsText("bob.pem"), key: key),
      .pkcs12(file: Fixtures.tls("alice.p12"), password: "hush10"),
    ]
    for identity in identities {
      let options = TransferOptions(
        tls: TLSOptions(trust: .file(key), identity: identity),
        proxy: .url(RealServer.proxy.url, username: "hush11", password: "hush12\0"))
      show(options)
      show(
        try await failure(as: ConfigurationError.self) {
          try await CurlTransport(options: options, log: show).validate()
        })
      show(try await failure { try await client(RealServer.secure.url, options, log: show).load(raw()) })
    }
    expectNoSecret(among: key.split(separator: "\n").dropFirst().dropLast().map { String($0.prefix(30)) })
  }
}
