import EndpointCore
import Foundation

/// The functions of libcurl's own OpenSSL that the engine calls.
final class OpenSSL: Sendable {
  /// One of OpenSSL's opaque objects.
  typealias Object = UnsafeMutableRawPointer
  typealias Decoder = @convention(c) (Object?, UnsafeMutablePointer<UnsafeRawPointer?>, Int) -> Object?
  typealias ObjectSlot = UnsafeMutablePointer<Object?>
  typealias Getter = @convention(c) (Object) -> Object?
  typealias NameSetter = @convention(c) (Object, UnsafePointer<CChar>) -> Int32
  typealias Destructor = @convention(c) (Object) -> Void
  typealias Adder = @convention(c) (Object, Object) -> Int32
  typealias Finder =
    @convention(c) (_ lookup: Object, _ type: Int32, _ name: Object, _ result: Object) -> Int32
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

  // Finding an authority by its name. A lookup is an `X509_LOOKUP`, which has a method.
  let decodeName: Decoder
  let compareNames: Adder
  let freeName: Destructor
  let newLookupMethod: @convention(c) (_ name: UnsafePointer<CChar>) -> Object?
  let setFinder: @convention(c) (_ method: Object, Finder) -> Int32
  let setLookupDestructor: @convention(c) (_ method: Object, Destructor) -> Int32
  let addLookup: @convention(c) (_ store: Object, _ method: Object) -> Object?
  let setLookupData: Adder
  let lookupData: Getter
  let setResult: @convention(c) (_ result: Object, _ certificate: Object) -> Int32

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

  // Reading certificates and handshakes.
  let subject: Getter
  let issuer: Getter
  let notBefore: Getter
  let notAfter: Getter
  let nextUpdate: Getter
  let publicKey: Getter
  let peerChain: Getter
  let peerCertificate: Getter
  let currentCipher: Getter
  let pendingCipher: Getter
  let cipherName: @convention(c) (Object) -> UnsafePointer<CChar>?
  let versionOfSession: @convention(c) (Object) -> Int32
  let memoryMethod: @convention(c) () -> Object?
  let newStream: @convention(c) (Object?) -> Object?
  let readStream: @convention(c) (Object, UnsafeMutableRawPointer?, Int32) -> Int32
  let freeStream: Destructor
  let printName: @convention(c) (_ stream: Object, _ name: Object, _ indent: Int32, _ flags: UInt) -> Int32
  let splitTime: @convention(c) (Object, UnsafeMutablePointer<tm>) -> Int32
  let decodeExtension: @convention(c) (Object, Int32, Object?, Object?) -> Object?
  let nameValue: @convention(c) (Object, UnsafeMutablePointer<Int32>) -> Object?
  let freeNames: Destructor
  let stringBytes: @convention(c) (Object) -> UnsafePointer<UInt8>?
  let stringLength: @convention(c) (Object) -> Int32
  let listCount: @convention(c) (Object) -> Int32
  let listItem: @convention(c) (Object, Int32) -> Object?
  let encodeKey: @convention(c) (Object, UnsafeMutablePointer<UnsafeMutableRawPointer?>?) -> Int32
  let sha256: @convention(c) (UnsafeRawPointer, Int, UnsafeMutableRawPointer) -> Object?

  // Opening keys and bundles.
  let newStreamOfBytes: @convention(c) (UnsafeRawPointer?, Int32) -> Object?
  let readKey:
    @convention(c) (_ stream: Object, Object?, Object?, _ password: UnsafePointer<CChar>) -> Object?
  let freeKey: Destructor
  let keyFits: @convention(c) (_ certificate: Object, _ key: Object) -> Int32
  let decodeBundle: Decoder
  let verifyBundle: @convention(c) (Object, _ password: UnsafePointer<CChar>?, Int32) -> Int32
  let openBundle:
    @convention(c) (
      Object, _ password: UnsafePointer<CChar>, _ key: ObjectSlot, _ certificate: ObjectSlot, Object?
    )
      -> Int32
  let freeBundle: Destructor
  let nextError: @convention(c) () -> UInt
  let reasonOfError: @convention(c) (UInt) -> UnsafePointer<CChar>?

  // Ending one direction.
  let shutDown: @convention(c) (_ session: Object) -> Int32
  let write: @convention(c) (_ session: Object, UnsafeRawPointer?, Int32) -> Int32
  let outputStream: @convention(c) (_ session: Object) -> Object?
  /// It takes one reference to the new stream, and releases the old.
  let setOutputStream: @convention(c) (_ session: Object, _ stream: Object) -> Void
  let retainStream: @convention(c) (Object) -> Int32

  // Trying settings.
  let freeContext: Destructor
  let setCiphers: NameSetter
  let setTLS13Ciphers: NameSetter
  let controlContext: @convention(c) (Object, Int32, Int, UnsafePointer<CChar>) -> Int
  let useCertificate: Adder
  let clientMethod: @convention(c) () -> Object?
  let newContext: @convention(c) (_ method: Object?) -> Object?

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
    decodeName = try LoadedLibraries.function("d2i_X509_NAME")
    compareNames = try LoadedLibraries.function("X509_NAME_cmp")
    freeName = try LoadedLibraries.function("X509_NAME_free")
    newLookupMethod = try LoadedLibraries.function("X509_LOOKUP_meth_new")
    setFinder = try LoadedLibraries.function("X509_LOOKUP_meth_set_get_by_subject")
    setLookupDestructor = try LoadedLibraries.function("X509_LOOKUP_meth_set_free")
    addLookup = try LoadedLibraries.function("X509_STORE_add_lookup")
    setLookupData = try LoadedLibraries.function("X509_LOOKUP_set_method_data")
    lookupData = try LoadedLibraries.function("X509_LOOKUP_get_method_data")
    setResult = try LoadedLibraries.function("X509_OBJECT_set1_X509")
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

    subject = try LoadedLibraries.function("X509_get_subject_name")
    issuer = try LoadedLibraries.function("X509_get_issuer_name")
    notBefore = try LoadedLibraries.function("X509_get0_notBefore")
    notAfter = try LoadedLibraries.function("X509_get0_notAfter")
    nextUpdate = try LoadedLibraries.function("X509_CRL_get0_nextUpdate")
    publicKey = try LoadedLibraries.function("X509_get_X509_PUBKEY")
    peerChain = try LoadedLibraries.function("SSL_get_peer_cert_chain")
    currentCipher = try LoadedLibraries.function("SSL_get_current_cipher")
    pendingCipher = try LoadedLibraries.function("SSL_get_pending_cipher")
    cipherName = try LoadedLibraries.function("SSL_CIPHER_get_name")
    versionOfSession = try LoadedLibraries.function("SSL_version")
    memoryMethod = try LoadedLibraries.function("BIO_s_mem")
    newStream = try LoadedLibraries.function("BIO_new")
    readStream = try LoadedLibraries.function("BIO_read")
    freeStream = try LoadedLibraries.function("BIO_free_all")
    printName = try LoadedLibraries.function("X509_NAME_print_ex")
    splitTime = try LoadedLibraries.function("ASN1_TIME_to_tm")
    decodeExtension = try LoadedLibraries.function("X509_get_ext_d2i")
    nameValue = try LoadedLibraries.function("GENERAL_NAME_get0_value")
    freeNames = try LoadedLibraries.function("GENERAL_NAMES_free")
    stringBytes = try LoadedLibraries.function("ASN1_STRING_get0_data")
    stringLength = try LoadedLibraries.function("ASN1_STRING_length")
    listCount = try LoadedLibraries.function("OPENSSL_sk_num")
    listItem = try LoadedLibraries.function("OPENSSL_sk_value")
    encodeKey = try LoadedLibraries.function("i2d_X509_PUBKEY")
    sha256 = try LoadedLibraries.function("SHA256")

    newStreamOfBytes = try LoadedLibraries.function("BIO_new_mem_buf")
    readKey = try LoadedLibraries.function("PEM_read_bio_PrivateKey")
    freeKey = try LoadedLibraries.function("EVP_PKEY_free")
    keyFits = try LoadedLibraries.function("X509_check_private_key")
    decodeBundle = try LoadedLibraries.function("d2i_PKCS12")
    verifyBundle = try LoadedLibraries.function("PKCS12_verify_mac")
    openBundle = try LoadedLibraries.function("PKCS12_parse")
    freeBundle = try LoadedLibraries.function("PKCS12_free")
    nextError = try LoadedLibraries.function("ERR_get_error")
    reasonOfError = try LoadedLibraries.function("ERR_reason_error_string")

    shutDown = try LoadedLibraries.function("SSL_shutdown")
    write = try LoadedLibraries.function("SSL_write")
    outputStream = try LoadedLibraries.function("SSL_get_wbio")
    setOutputStream = try LoadedLibraries.function("SSL_set0_wbio")
    retainStream = try LoadedLibraries.function("BIO_up_ref")

    freeContext = try LoadedLibraries.function("SSL_CTX_free")
    setCiphers = try LoadedLibraries.function("SSL_CTX_set_cipher_list")
    setTLS13Ciphers = try LoadedLibraries.function("SSL_CTX_set_ciphersuites")
    controlContext = try LoadedLibraries.function("SSL_CTX_ctrl")
    useCertificate = try LoadedLibraries.function("SSL_CTX_use_certificate")
    clientMethod = try LoadedLibraries.function("TLS_client_method")
    newContext = try LoadedLibraries.function("SSL_CTX_new")
    // OpenSSL 3 renamed it.
    peerCertificate =
      if let new: Getter = try? LoadedLibraries.function("SSL_get1_peer_certificate") { new } else {
        try LoadedLibraries.function("SSL_get_peer_certificate")
      }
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
