import EndpointCore

/// An `SSL_CTX` that is given settings to see whether OpenSSL takes them, under the system's policy.
final class TrialContext {
  private typealias NameSetter = @convention(c) (OpenSSL.Object, UnsafePointer<CChar>) -> Int32

  /// `SSL_CTRL_SET_GROUPS_LIST`.
  private static let setGroups: Int32 = 92
  private let openSSL: OpenSSL
  private let context: OpenSSL.Object
  private let free: OpenSSL.Destructor
  private let setCiphers: NameSetter
  private let setTLS13Ciphers: NameSetter
  private let control: @convention(c) (OpenSSL.Object, Int32, Int, UnsafePointer<CChar>) -> Int
  private let useCertificate: OpenSSL.Adder

  init() throws(LoadedLibraries.MissingFunction) {
    let method: @convention(c) () -> OpenSSL.Object? = try LoadedLibraries.function("TLS_client_method")
    let make: @convention(c) (OpenSSL.Object?) -> OpenSSL.Object? = try LoadedLibraries.function(
      "SSL_CTX_new")
    free = try LoadedLibraries.function("SSL_CTX_free")
    setCiphers = try LoadedLibraries.function("SSL_CTX_set_cipher_list")
    setTLS13Ciphers = try LoadedLibraries.function("SSL_CTX_set_ciphersuites")
    control = try LoadedLibraries.function("SSL_CTX_ctrl")
    useCertificate = try LoadedLibraries.function("SSL_CTX_use_certificate")
    guard let openSSL = OpenSSL.loaded, let context = make(method()) else {
      throw LoadedLibraries.MissingFunction()
    }
    self.openSSL = openSSL
    self.context = context
  }

  deinit {
    free(context)
    openSSL.clearErrors()
  }

  func acceptsCiphers(_ list: String) -> Bool { setCiphers(context, list) == 1 }

  func acceptsTLS13Ciphers(_ list: String) -> Bool { setTLS13Ciphers(context, list) == 1 }

  func acceptsCurves(_ list: String) -> Bool { control(context, Self.setGroups, 0, list) == 1 }

  func accepts(certificate block: PEMBlock) -> Bool {
    guard let certificate = block.contents.decoded(by: openSSL.decodeCertificate) else { return false }
    defer { openSSL.freeCertificate(certificate) }
    return useCertificate(context, certificate) == 1
  }
}
