import EndpointCore
import Foundation

/// The few functions of libcurl's own OpenSSL that the engine calls.
final class OpenSSL: Sendable {
  /// One of OpenSSL's opaque objects.
  typealias Object = UnsafeMutableRawPointer
  typealias Decoder = @convention(c) (Object?, UnsafeMutablePointer<UnsafeRawPointer?>, Int) -> Object?
  typealias Destructor = @convention(c) (Object) -> Void
  typealias Adder = @convention(c) (Object, Object) -> Int32
  typealias SlotDestructor = @convention(c) (Object?, _ value: Object?, Object?, Int32, Int, Object?) -> Void
  typealias EventCallback = @convention(c) (_ session: Object, _ event: Int32, _ value: Int32) -> Void
  typealias StreamCallback =
    @convention(c) (
      _ stream: Object, _ operation: Int32, Object?, _ size: Int, Int32, Int, _ result: Int32,
      _ count: UnsafeMutablePointer<Int>?
    ) -> Int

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

  // A context is an `SSL_CTX`, a session an `SSL`, and a stream a `BIO`.
  let newSlot: @convention(c) (_ class: Int32, Int, Object?, Object?, Object?, SlotDestructor) -> Int32
  let setContextSlot: @convention(c) (Object, Int32, Object) -> Int32
  let contextSlot: @convention(c) (Object, Int32) -> Object?
  let setEventCallback: @convention(c) (Object, EventCallback) -> Void
  let contextOfSession: @convention(c) (Object) -> Object
  let hasPendingInput: @convention(c) (Object) -> Int32
  let isResumed: @convention(c) (Object) -> Int32
  let verifyMode: @convention(c) (Object) -> Int32
  let verifyResult: @convention(c) (Object) -> Int
  let testStreamFlags: @convention(c) (Object, Int32) -> Int32
  let agreedProtocol:
    @convention(c) (Object, UnsafeMutablePointer<UnsafePointer<UInt8>?>, UnsafeMutablePointer<UInt32>) -> Void
  let streamOfSession: @convention(c) (Object) -> Object?
  let setStreamCallback: @convention(c) (Object, StreamCallback) -> Void
  let setStreamArgument: @convention(c) (Object, Object) -> Void
  let streamArgument: @convention(c) (Object) -> Object?
  let setStreamFlags: @convention(c) (Object, Int32) -> Void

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
    newSlot = try LoadedLibraries.function("CRYPTO_get_ex_new_index")
    setContextSlot = try LoadedLibraries.function("SSL_CTX_set_ex_data")
    contextSlot = try LoadedLibraries.function("SSL_CTX_get_ex_data")
    setEventCallback = try LoadedLibraries.function("SSL_CTX_set_info_callback")
    contextOfSession = try LoadedLibraries.function("SSL_get_SSL_CTX")
    hasPendingInput = try LoadedLibraries.function("SSL_has_pending")
    isResumed = try LoadedLibraries.function("SSL_session_reused")
    verifyMode = try LoadedLibraries.function("SSL_get_verify_mode")
    verifyResult = try LoadedLibraries.function("SSL_get_verify_result")
    testStreamFlags = try LoadedLibraries.function("BIO_test_flags")
    agreedProtocol = try LoadedLibraries.function("SSL_get0_alpn_selected")
    streamOfSession = try LoadedLibraries.function("SSL_get_rbio")
    setStreamCallback = try LoadedLibraries.function("BIO_set_callback_ex")
    setStreamArgument = try LoadedLibraries.function("BIO_set_callback_arg")
    streamArgument = try LoadedLibraries.function("BIO_get_callback_arg")
    setStreamFlags = try LoadedLibraries.function("BIO_set_flags")
  }
}

extension Data {
  /// The caller frees the object.
  func decoded(by decoder: OpenSSL.Decoder) -> OpenSSL.Object? {
    withUnsafeBytes { bytes in
      var position = bytes.baseAddress
      return decoder(nil, &position, bytes.count)
    }
  }
}
