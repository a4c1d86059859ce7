import Foundation

/// The libcurl that this process has loaded, asked directly and not through the engine.
public enum LinkedLibcurl {
  /// Such as "libcurl/8.5.0 OpenSSL/3.0.13 zlib/1.3".
  public static var description: String {
    typealias Version = @convention(c) () -> UnsafePointer<CChar>
    return String(cString: unsafeBitCast(dlsym(dlopen(nil, RTLD_NOW), "curl_version"), to: Version.self)())
  }

  public static var hasBrotli: Bool { description.contains("brotli/") }
  public static var hasZstd: Bool { description.contains("zstd/") }
}
