import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ProxyVariableTests {
  @Test(arguments: [
    (#"http://corp\svc:pw@HOST"#, #"corp\svc:pw"#), ("http://u:p#w@HOST", "u:p#w"),
    ("http://u:a/b?c@d e@HOST/", "u:a/b?c@d e"), ("me@corp.test:100%@HOST", "me@corp.test:100%"),
    ("u:x://y@HOST", "u:x://y"), ("\"http://u:p%40w@HOST\"\r", "u:p@w"),
  ])
  func credentialsWorkAsPeopleWriteThem(value: String, credentials: String) async throws {
    let proxy = try ScriptedServer.json()
    await #expect(processExitsWith: .success) {
      [value = value.replacing("HOST", with: "127.0.0.1:\(proxy.port)") as String] in
      setenv("HTTP_PROXY", value, 1)
      // The proxy is given the name, so nothing is looked up.
      try await client().load(raw(at: URL(string: "http://far.test/")))
    }
    #expect(
      proxy.requests.map { $0.headers["Proxy-Authorization"] } == [
        "Basic " + credentials.bytes.base64EncodedString()
      ])
  }

  @Test(arguments: [("http://u:hush@a:b", "port"), ("socks4://a", "scheme"), ("http://u:hush@a b", "host")])
  func aBadVariableIsNamedWithItsFault(value: String, fault: String) throws {
    let origin = try RequestURL("https://far.test").origin
    let error = #expect(throws: TransportError.self) {
      try ProxyEnvironment(["HTTPS_PROXY": value]).proxy(for: origin)
    }
    #expect(error?.description.contains("variable HTTPS_PROXY") == true)
    #expect(error?.description.contains(fault) == true)
    #expect(error?.description.contains("hush") == false)
  }

  @Test(arguments: [
    ["https_proxy": "\"\""], ["https_proxy": "p", "no_proxy": "'a.test; far.test'"],
    ["https_proxy": "p", "NO_PROXY": "a|*.test"],
  ])
  func quotedAndOddlySeparatedValuesAreRead(environment: [String: String]) throws {
    #expect(try ProxyEnvironment(environment).proxy(for: RequestURL("https://far.test").origin) == nil)
  }
}
