import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct LoadingTests {
  static let pin = String(repeating: "A", count: 43) + "="

  func load(_ variables: [String: String]) throws -> TransferOptions {
    try TransferOptions(environment: variables, prefix: "API_")
  }

  func problems(_ variables: [String: String]) -> [String] {
    #expect(throws: ConfigurationError.self) { try load(variables) }?.problems.map(\.description) ?? []
  }

  var everything: TransferOptions {
    TransferOptions(
      timeouts: Timeouts(
        queue: .zero, resolve: .seconds(1), connect: .seconds(2), tlsHandshake: .seconds(3),
        firstByte: .milliseconds(500),
        idle: .seconds(90), total: Timeouts.never),
      tls: TLSOptions(
        trust: .systemPlus(.file("/ca.pem")),
        identity: .files(certificate: "/c.pem", key: "/k.pem", password: " 007"),
        pins: [Self.pin], minimumVersion: .v1_2, maximumVersion: .v1_3, ciphers: ["A", "B"],
        tls13Ciphers: ["C"],
        curves: ["X25519", "P-256"], revocationList: "/ca.crl", requiresOCSPStapling: true),
      proxy: .url(
        URL(string: "https://proxy:3128")!, username: "u", password: "p", trust: .directory("/cas/")),
      unixSocket: "/s.sock", maxRedirects: 3, maxBodyBytes: 64 << 20, maxHeaderBytes: 1000, truncateBodyAt: 5,
      followsRedirects: false, allowsInsecureRedirects: true, decompresses: false,
      minimumRate: MinimumRate(bytesPerSecond: 1024, over: .seconds(5)),
      connection: ConnectionOptions(
        httpVersion: .http1Only, connectTo: "b:1",
        addresses: ["a": ["10.0.0.1", "::1"], "b_c": ["10.0.0.2"]], family: .ipv4,
        localInterface: "lo", keepAlive: .seconds(5), maxIdleTime: .zero, maxAge: .seconds(3600)),
      addressPolicy: .publicOnly.allowing(["10.0.0.0/8"]).denying(["10.1.0.0/16", "10.2.0.1"]),
      keepsCookies: true,
      isSafeToRepeat: false, hasSecretPath: true
    ).with {
      $0.connection.multiplexesAllMethods = true
      $0.tls.recordsDetails = true
      $0.trace = .standardError
    }
  }

  let variables = [
    "TIMEOUTS_QUEUE": "0", "TIMEOUTS_RESOLVE": "1s", "TIMEOUTS_CONNECT": "2s", "TIMEOUTS_TLS_HANDSHAKE": "3s",
    "TIMEOUTS_FIRST_BYTE": "500 ms", "TIMEOUTS_IDLE": "1.5m", "TIMEOUTS_TOTAL": "never",
    "TLS_TRUST": "system, /ca.pem",
    "TLS_IDENTITY_CERTIFICATE": "/c.pem", "TLS_IDENTITY_KEY_FILE": "/k.pem", "TLS_PINS": pin,
    "TLS_MINIMUM_VERSION": "1.2",
    "TLS_MAXIMUM_VERSION": "TLSv1.3", "TLS_CIPHERS": "A:B", "TLS_TLS13_CIPHERS": "C",
    "TLS_CURVES": "X25519, P-256",
    "TLS_REVOCATION_LIST": "/ca.crl", "TLS_REQUIRES_OCSP_STAPLING": "Yes", "TLS_RECORDS_DETAILS": "y",
    "PROXY": "https://proxy:3128",
    "PROXY_USERNAME": "u",
    "PROXY_TRUST": "/cas/", "UNIX_SOCKET": "/s.sock", "MAX_REDIRECTS": "3", "MAX_BODY_BYTES": "64MiB",
    "MAX_HEADER_BYTES": "1kB",
    "TRUNCATE_BODY_AT": "5", "FOLLOWS_REDIRECTS": "FALSE", "ALLOWS_INSECURE_REDIRECTS": "1",
    "DECOMPRESSES": "off",
    "MINIMUM_RATE": "1KiB/s", "MINIMUM_RATE_WINDOW": "5s", "CONNECTION_HTTP_VERSION": "HTTP/1.1",
    "CONNECTION_CONNECT_TO": "b:1",
    "CONNECTION_ADDRESSES": "a=10.0.0.1,::1 b_c=10.0.0.2", "CONNECTION_FAMILY": "IPv4",
    "CONNECTION_LOCAL_INTERFACE": "lo",
    "CONNECTION_KEEP_ALIVE": "5s", "CONNECTION_MAX_IDLE_TIME": "0s", "CONNECTION_MAX_AGE": "1h",
    "CONNECTION_MULTIPLEXES_ALL_METHODS": "True", "ADDRESS_POLICY": "public_only",
    "ADDRESS_POLICY_ALLOW": "10.0.0.0/8",
    "ADDRESS_POLICY_DENY": "10.1.0.0/16,10.2.0.1", "KEEPS_COOKIES": "on", "IS_SAFE_TO_REPEAT": "no",
    "HAS_SECRET_PATH": "true", "TRACE": "1",
  ]

  @Test(arguments: ["clean", "quoted", "CRLF", "lower case"]) func everyOptionLoadsFromItsVariable(
    form: String
  ) throws {
    var given = ["API_TLS_IDENTITY_PASSWORD": " 007", "API_PROXY_PASSWORD": "p\r\n"]
    for (name, value) in variables {
      given[form == "lower case" ? "api_" + name.lowercased() : "API_" + name] =
        form == "quoted" ? "\"\(value)\"" : form == "CRLF" ? " \(value)\r" : value
    }
    #expect(try load(given) == everything)
    #expect(try TransferOptions(environment: given, prefix: "API") == everything)
  }

  @Test func everyOptionDecodes() throws {
    let json = """
      {"timeouts": {"queue": 0, "resolve": "1s", "connect": "2s", "tls_handshake": "3s", "first-byte": "500ms", "idle": "90s", "total": "never"},
       "tls": {"trust": ["system", "/ca.pem"], "identity": {"certificate": "/c.pem", "key": "/k.pem", "password": " 007"},
         "pins": ["\(Self.pin)"], "minimumVersion": 1.2, "maximumVersion": "v1_3", "ciphers": ["A", "B"], "tls13Ciphers": "C",
         "curves": ["X25519", "P-256"], "revocationList": "/ca.crl", "requiresOCSPStapling": true, "recordsDetails": true},
       "proxy": {"url": "https://proxy:3128", "username": "u", "password": "p", "trust": "/cas/"},
       "unixSocket": "/s.sock", "maxRedirects": 3, "maxBodyBytes": "64MiB", "maxHeaderBytes": 1000, "truncateBodyAt": 5,
       "followsRedirects": false, "allowsInsecureRedirects": "TRUE", "decompresses": false,
       "minimumRate": {"bytesPerSecond": 1024, "window": "5s"},
       "connection": {"httpVersion": "http1Only", "connectTo": "b:1", "addresses": {"a": ["10.0.0.1", "::1"], "b_c": "10.0.0.2"},
         "family": "ipv4", "localInterface": "lo", "keepAlive": "5s", "maxIdleTime": "0s", "maxAge": "1h", "multiplexesAllMethods": true},
       "addressPolicy": {"base": "publicOnly", "allow": ["10.0.0.0/8"], "deny": ["10.1.0.0/16", "10.2.0.1"]},
       "keepsCookies": true, "isSafeToRepeat": false, "hasSecretPath": true, "trace": true}
      """
    #expect(try JSONDecoder().decode(TransferOptions.self, from: json.bytes) == everything)
  }

  @Test(arguments: [
    (#"{"timeouts": {"connect": 5}}"#, "timeouts.connect: \"5\" has no unit"),
    (#"{"tls": {"trust": []}}"#, "tls.trust: it is empty"),
    (#"{"tls": {"trsut": "/a"}}"#, "tls.trsut: there is no such setting. The nearest is tls.trust."),
    (#"{"timeouts": "5s"}"#, "timeouts: it must hold keys"),
    (#"{"maxRedirects": [1]}"#, "maxRedirects: it must be a single value"), ("[]", "must be an object"),
  ])
  func aBadKeyIsNamedByTheDecodingError(json: String, text: String) {
    let error = #expect(throws: DecodingError.self) {
      try JSONDecoder().decode(TransferOptions.self, from: json.bytes)
    }
    #expect(
      error.map(JSONCoding.explain)?.contains(text) == true
        || "\(error as Any)".replacing("\\", with: "").contains(text))
  }

  @Test(arguments: [
    ("TIMEOUTS_CONNECT", "5", "no unit"), ("TIMEOUTS_TOTAL", "0", "never"), ("TLS_TRUST", "", "empty"),
    ("TLS_TRUST", "''", "empty"),
    ("TLS_TRUST", ",", "empty"), ("TLS_PINS", " ", "empty"), ("TLS_PINS", ",", "no pin"),
    ("TLS_PINS", "abc", "SHA-256"), ("ADDRESS_POLICY", "", "empty"),
    ("ADDRESS_POLICY_DENY", "10.0.0.0/33", "CIDR"),
    ("TIMEOUTS_CONECT", "2s", "The nearest is API_TIMEOUTS_CONNECT."),
    ("TLS_CERT", "/c", "The nearest is API_TLS_IDENTITY_CERTIFICATE."),
    ("TLS_OCSP", "1", "The nearest is API_TLS_REQUIRES_OCSP_STAPLING."),
    ("TLS_MINIMUM_VERSION", "1.1", "one of: 1.2, 1.3"), ("KEEPS_COOKIES", "maybe", "neither"),
    ("MAX_REDIRECTS", "1.5", "whole"),
    ("PROXY", "ftp://p", "scheme"), ("PROXY_PASSWORD_FILE", "/nonexistent", "No such file or directory"),
    ("CONNECTION_ADDRESSES", "10.0.0.1", "host="), ("MINIMUM_RATE_WINDOW", "5s", "needs API_MINIMUM_RATE"),
  ])
  func aBadVariableIsNamed(name: String, value: String, cause: String) {
    let found = problems(["API_" + name: value])
    #expect(found.count == 1)
    #expect(found.allSatisfy { $0.hasPrefix("API_\(name): ") && $0.contains(cause) }, "\(found)")
  }

  @Test func allFaultsComeAtOnce() {
    let found = problems([
      "API_TIMEOUTS_IDLE": "1s", "api_timeouts_idle": "2s", "API_TLS_IDENTITY_KEY": "/k",
      "API_PROXY_PASSWORD": "p", "API_MAX_BODY_BYTES": "64M",
    ])
    #expect(
      found.map { $0.prefix { $0 != ":" } } == [
        "API_TIMEOUTS_IDLE", "API_TLS_IDENTITY_CERTIFICATE", "API_PROXY", "API_MAX_BODY_BYTES",
      ])
  }

  @Test func otherVariablesAreLeftAlone() throws {
    let others = [
      "API_PORT": "tcp://10.0.0.1:80", "API_SERVICE_HOST": "10.0.0.1", "API_PROXY_SERVICE_HOST": "10.0.0.2",
      "API_PROXY_SERVICE_PORT_HTTP": "80",
      "API_PROXY_PORT": "tcp://10.0.0.2:80", "API_TLS_PORT_443_TCP_ADDR": "10.0.0.3", "API_TLS": "on",
      "API_TIMEOUTS_CONNECT": "",
      "API_RETRY_MAX_ATTEMPTS": "2", "API_TLSX_Y": "1", "OTHER_TIMEOUTS_CONNECT": "x",
    ]
    #expect(try load(others) == TransferOptions())
  }

  @Test func rangesToAllowAloneAreTheOnlyOnesAllowed() throws {
    for name in ["API_ADDRESS_POLICY", "API_ADDRESS_POLICY_ALLOW"] {
      #expect(try load([name: "10.0.0.0/8"]).addressPolicy == .only(["10.0.0.0/8"]))
    }
  }

  @Test func aRetryPolicyLoadsBothWays() throws {
    let wanted = RetryPolicy(
      maxAttempts: 5, initialDelay: .milliseconds(100), maxDelay: .seconds(10),
      statusCodes: [429, 502, 503, 504],
      budget: .init(burst: 7, ratio: 0.5), circuitBreaker: .init(cooldown: .seconds(60)))
    let variables = [
      "API_RETRY_MAX_ATTEMPTS": "5", "API_RETRY_INITIAL_DELAY": "100ms", "API_RETRY_MAX_DELAY": "10s",
      "API_RETRY_STATUS_CODES": "429, 502-504",
      "API_RETRY_BUDGET_BURST": "7", "API_RETRY_BUDGET_RATIO": "0.5",
      "API_RETRY_CIRCUIT_BREAKER_COOLDOWN": "1m", "API_PORT": "80",
    ]
    let json = """
      {"maxAttempts": 5, "initialDelay": "100ms", "maxDelay": "10s", "statusCodes": [429, "502-504"], "budget": {"burst": 7, "ratio": 0.5},
       "circuitBreaker": {"cooldown": "1m"}}
      """
    #expect(try RetryPolicy(environment: variables, prefix: "API_") == wanted)
    #expect(try RetryPolicy(environment: variables, prefix: "API_RETRY_") == wanted)
    #expect(try JSONDecoder().decode(RetryPolicy.self, from: json.bytes) == wanted)
    #expect(
      try RetryPolicy(environment: ["A_RETRY_CIRCUIT_BREAKER": "off"], prefix: "A_", defaults: wanted)
        .circuitBreaker == nil)
    #expect(
      try RetryPolicy(environment: ["A_RETRY_STATUS_CODES": "5XX"], prefix: "A_").statusCodes
        == Set(500...599))
    let error = #expect(throws: ConfigurationError.self) {
      try RetryPolicy(
        environment: ["A_RETRY_ATTEMPTS": "2", "A_RETRY_MAX_DELAY": "2", "A_RETRY_MAX_ATTEMPTS": "0"],
        prefix: "A_")
    }
    #expect(
      error?.problems.map(\.setting) == ["A_RETRY_MAX_ATTEMPTS", "A_RETRY_MAX_DELAY", "A_RETRY_ATTEMPTS"])
  }

  @Test func printedOptionsShowWhatIsInForce() {
    let (defaults, set) = (
      "\(TransferOptions())".split(separator: "\n"), "\(everything)".split(separator: "\n")
    )
    #expect(defaults.contains("timeouts.connect = 10s (default)"))
    #expect(defaults.allSatisfy { $0.hasSuffix("(default)") })
    #expect(set.contains("timeouts.idle = 90s"))
    #expect(set.contains("proxy = https://proxy:3128, with credentials"))
    #expect(set.contains("tls.identity = certificate /c.pem, key /k.pem, with a password"))
    #expect(
      set.filter { $0.hasSuffix("(default)") }
        == [])
  }

  @Test(arguments: [
    ("TIMEOUT_TOTAL", "5s", "API_TIMEOUTS_TOTAL"), ("FOLLOW_REDIRECTS", "no", "API_FOLLOWS_REDIRECTS"),
    ("HAS_SECRET_PATHS", "1", "API_HAS_SECRET_PATH"),
    ("PROXY_HOST", "p", "API_PROXY."), ("PROXY", "true", "URL"), ("ADDRESS_POLICY_DENY", ",", "no address"),
    ("ADDRESS_POLICY", ",", "no address"),
  ])
  func aSlipThatWouldDropASettingIsRefused(name: String, value: String, advice: String) {
    let found = problems(["API_" + name: value, "API_TIMEOUT": "5", "API_MAX_BODIES": "5"])
    #expect(found.count == 1 && found[0].hasPrefix("API_\(name): ") && found[0].contains(advice), "\(found)")
  }

  @Test(arguments: [
    (#"{"tsl": {"trust": "/ca.pem"}}"#, "tsl: there is no such setting. The nearest is tls."),
    (#"{"timeout": "5s"}"#, "timeout: there is no such setting. The nearest is timeouts."),
    (#"{"ssl": true}"#, "ssl: there is no such setting."),
  ])
  func aFileHasNoForeignNames(json: String, message: String) throws {
    let error = #expect(throws: DecodingError.self) {
      try JSONDecoder().decode(TransferOptions.self, from: json.bytes)
    }
    #expect("\(try #require(error))".contains(message))
  }

  @Test(arguments: ["open sesame  ", "open sesame\n \n", "\u{FEFF}\topen sesame \r\n\r\n"])
  func aSecretsFileIsTrimmedAsATokensIs(text: String) throws {
    let file = try Fixtures.newFolder() / "secret"
    try text.bytes.write(to: file)
    var settings = SettingsReader(environment: ["A_KEY_FILE": file.path], prefix: "A_")
    #expect(settings.secret("KEY") == "open sesame")
  }
}
