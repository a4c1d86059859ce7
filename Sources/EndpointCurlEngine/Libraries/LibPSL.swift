import EndpointCore

/// The functions of the libpsl that libcurl loaded, which knows the public suffixes.
struct LibPSL: Sendable {
  static let loaded: LibPSL? = try? LibPSL()

  let builtInList: @convention(c) () -> UnsafeRawPointer?
  let acceptsCookieDomain:
    @convention(c) (_ list: UnsafeRawPointer, _ host: UnsafePointer<CChar>, _ domain: UnsafePointer<CChar>) ->
      Int32

  private init() throws {
    builtInList = try LoadedLibraries.function("psl_builtin")
    acceptsCookieDomain = try LoadedLibraries.function("psl_is_cookie_domain_acceptable")
  }
}
