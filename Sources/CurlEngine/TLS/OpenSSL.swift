/// The few functions of libcurl's own OpenSSL that the engine calls.
struct OpenSSL: Sendable {
  /// One of OpenSSL's opaque objects.
  typealias Object = UnsafeMutableRawPointer
  typealias Decoder = @convention(c) (Object?, UnsafeMutablePointer<UnsafeRawPointer?>, Int) -> Object?
  typealias Destructor = @convention(c) (Object) -> Void
  typealias Adder = @convention(c) (Object, Object) -> Int32

  /// Nil if libcurl uses another TLS library, or is linked statically.
  static let loaded: OpenSSL? = TLSBackend.current.isOpenSSL ? try? OpenSSL() : nil

  let newStore: @convention(c) () -> Object?
  let freeStore: Destructor
  let setStoreFlags: @convention(c) (Object, UInt) -> Int32
  let useStore: @convention(c) (_ context: Object, _ store: Object) -> Void
  let decodeCertificate: Decoder
  let addCertificate: Adder
  let freeCertificate: Destructor
  let decodeRevocationList: Decoder
  let addRevocationList: Adder
  let freeRevocationList: Destructor
  let clearErrors: @convention(c) () -> Void

  /// OpenSSL would free its state at exit, under a loop that is still closing connections, and crash it.
  /// This counts only if nothing has used OpenSSL yet.
  static func skipCleanupAtExit() {
    typealias Initialize = @convention(c) (_ options: UInt64, _ settings: Object?) -> Int32
    let noAtExit: UInt64 = 0x80000
    let initialize: Initialize? = try? LoadedLibraries.function("OPENSSL_init_crypto")
    _ = initialize?(noAtExit, nil)
  }

  private init() throws(LoadedLibraries.MissingFunction) {
    newStore = try LoadedLibraries.function("X509_STORE_new")
    freeStore = try LoadedLibraries.function("X509_STORE_free")
    setStoreFlags = try LoadedLibraries.function("X509_STORE_set_flags")
    useStore = try LoadedLibraries.function("SSL_CTX_set1_cert_store")
    decodeCertificate = try LoadedLibraries.function("d2i_X509_AUX")
    addCertificate = try LoadedLibraries.function("X509_STORE_add_cert")
    freeCertificate = try LoadedLibraries.function("X509_free")
    decodeRevocationList = try LoadedLibraries.function("d2i_X509_CRL")
    addRevocationList = try LoadedLibraries.function("X509_STORE_add_crl")
    freeRevocationList = try LoadedLibraries.function("X509_CRL_free")
    clearErrors = try LoadedLibraries.function("ERR_clear_error")
  }
}
