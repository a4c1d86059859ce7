import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Keys and chains as tools really write them. Each case makes its files from alice's, with a command.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct KeyFileTests {
  static let prelude = """
    issue() { openssl req -new -newkey "$@" -nodes -keyout k -subj /CN=alice | openssl x509 -req -CA ca -CAkey cak -set_serial 4242 -out c; }
    bundle() { openssl pkcs12 -export -in c -inkey k -passout pass:sesame -out p "$@"; }
    into() { cat >new; mv new "$1"; }
    """

  /// The name that nginx saw, or else the error's text with the folder left out.
  func outcome(after command: String, password: String? = nil) async throws -> String {
    let folder = try Fixtures.newFolder()
    let copies = [
      ("alice.pem", "c"), ("alice.key", "k"), ("ca.pem", "ca"), ("ca.key", "cak"), ("bob.key", "bob"),
    ].map { "cp \(Fixtures.tls($0)) \($1)" }
    try shell((["cd \(folder.path)", Self.prelude] + copies + [command]).joined(separator: "\n"))
    let identity: TLSOptions.Identity =
      folder.entries.contains("p")
      ? .pkcs12(file: folder.path + "/p", password: password)
      : .files(certificate: folder.path + "/c", key: folder.path + "/k", password: password)
    do {
      return try await client(RealServer.secure.url, Fixtures.trusting.with { $0.tls.identity = identity })
        .visit().client
    } catch let error as TransportError where error.tlsFailure == .unreadableFile {
      return error.description.replacing(folder.path + "/", with: "$")
    }
  }

  @Test(arguments: [
    "openssl pkey -in k -outform der | into k", "openssl pkcs8 -topk8 -nocrypt -in k -outform der | into k",
    "issue rsa:2048; openssl pkey -in k -outform der | into k",
    "issue ed25519; (openssl pkey -in k -outform der; echo) | into k",
    "openssl pkcs8 -topk8 -passout pass:sesame -in k -outform der | into k", "cat ca c | into c",
    "(openssl x509 -in c -outform der; openssl x509 -in ca -outform der) | into c", "bundle",
    "bundle; base64 p | into p",
  ])
  func itLoads(command: String) async throws {
    #expect(try await outcome(after: command, password: "sesame\n").hasSuffix("=alice"))
  }

  @Test(arguments: [
    ("cp bob k", "the key in $k does not match any certificate in $c"),
    ("bundle -legacy", "$p is encrypted with a legacy cipher"),
    ("bundle -passout pass:other", "the password for the PKCS#12 bundle $p is wrong"),
    ("bundle -nokeys", "$p holds no private key"),
    ("openssl pkey -in k -aes256 -passout pass:other | into k", "the password for the key in $k is wrong"),
    (
      "openssl pkcs8 -topk8 -v1 PBE-MD5-DES -provider legacy -provider default -passout pass:sesame -in k | into k",
      "$k is encrypted with a legacy cipher"
    ),
    ("cp c x; cp k c; cp x k", "$c holds no certificate, but a private key"),
    ("openssl pkey -in k -pubout | into k", "$k holds no private key, but a public key"),
    ("openssl req -new -key k -subj /CN=a | into c", "$c holds no certificate, but a request"),
    ("openssl crl2pkcs7 -nocrl -certfile c | into c", "openssl pkcs7 -print_certs"),
    ("bundle; mv p c", "$c holds no certificate, but a PKCS#12 bundle"),
    ("cat c k >p", "$p is not a whole PKCS#12 bundle, but PEM"),
    ("sed '2s/^......../AAAAAAAA/' k | into k", "the key in $k is damaged"),
    ("issue rsa:512", "OpenSSL refused the client certificate in $c and $k"),
  ])
  func theFileAndItsFaultAreNamed(command: String, expected: String) async throws {
    let text = try await outcome(after: command, password: "sesame")
    #expect(text.contains(expected))
  }

  @Test(arguments: [
    "bundle -legacy; openssl pkcs12 -legacy -nodes -in p -passin pass:sesame >c; cp c k; rm p",
    "openssl pkcs8 -topk8 -v1 PBE-MD5-DES -provider legacy -provider default -passout pass:s -in k | openssl pkey -provider legacy -provider default -passin pass:s | into k",
    "openssl crl2pkcs7 -nocrl -certfile c | openssl pkcs7 -print_certs | into c",
  ])
  func theAdvisedConversionWorks(command: String) async throws {
    #expect(try await outcome(after: command).hasSuffix("=alice"))
  }
}
