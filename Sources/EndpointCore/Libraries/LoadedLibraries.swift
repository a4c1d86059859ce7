import Glibc

/// Finds functions among the libraries that libcurl loaded, so that a user installs nothing more for them.
package enum LoadedLibraries {
  package struct MissingFunction: Error {
    package init() {}
  }

  /// It searches libcurl and what libcurl depends on, and never another copy that the program has loaded.
  /// The handle never changes, and `dlsym` may be called from any thread.
  nonisolated(unsafe) private static let libcurl: UnsafeMutableRawPointer? = [
    "libcurl.so.4", "libcurl-gnutls.so.4", "libcurl-nss.so.4",
  ].lazy.compactMap { (name: String) in dlopen(name, RTLD_LAZY | RTLD_NOLOAD) }.first

  /// `Function` must be the `@convention(c)` type of the function's declaration.
  package static func function<Function>(_ name: String) throws(MissingFunction) -> Function {
    guard let libcurl, let address = dlsym(libcurl, name) else { throw MissingFunction() }
    return unsafeBitCast(address, to: Function.self)
  }
}
