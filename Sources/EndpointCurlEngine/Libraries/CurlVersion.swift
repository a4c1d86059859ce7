/// All that the engine knows of libcurl's versions, each fact with the upstream commit that changed it.
///
/// The library is asked at run time, as a program may be built on one image and run on another. A fault
/// with a remedy that is right on every version needs no gate, and is only listed:
///
/// | Versions | Fault | Commit | Remedy |
/// |---|---|---|---|
/// | Most | An HTTP/2 stream that waits asks for events that it does not serve | several | `SpinGuard` |
/// | 7.81 to 8.5 at least | An HTTP/2 transfer ends at its `Content-Length` | several | `EasyHandle.setReadsToEndOfStream` |
/// | Before 8.17 | A handle's retries add up over its requests | 5e46318414 | `HandleHistory` |
/// | Before 7.85 | `a.localhost` is asked of DNS | b5c0fe20e3 | `Destination.fixedAddresses` |
/// | Before 7.85 | A connect-only connection outlives its handle | 31a41d45b7 | `ConnectionPool.discard` |
/// | Before 8.0 | A connection with unread bytes counts as alive | 7c5637b8b4 | `Connection.hasUnreadInput` |
/// | 7.88 to 8.1 | A socket that never connected is closed unannounced | a70d97c46c | `Poller.didOpen` |
/// | 7.88 to 8.0 | HTTP/2 input is left in an HTTPS proxy's TLS layer | 744dcf22fa | `ConnectionPool.readOnIfUnfinished` |
/// | Before 8.16 | An address that drops SYNs is waited for too long | af69c9d636 | `Transfer.seekOtherAddresses` |
/// | 8.8 to 8.20 | The `?` of an empty query is dropped | b079595f2e | `EasyHandle.setExactTarget` |
/// | 8.9 | `CURLOPT_INTERFACE` refuses NULL, and ignores `host!` | b0b4b481b5 | Neither is used. |
/// | 8.11 to 8.14 | A paused HTTP/2 stream asks for a 0 ms timer without end | 0d70dfb79b | `ConnectionPool.setCurlTimer` |
/// | 8.16 | A stopped lookup is cached as a negative answer | b0db5f12b1 | `Transfer.lookupNeeded` |
/// | 8.15 on | HTTP/2 input is left in OpenSSL's read-ahead buffer | aea336aa23 | `ConnectionPool.readOnIfUnfinished` |
/// | 8.16 on | An unusable key is reported as a bad argument | d7918861d1 | `Transfer.curlDidFinish` |
/// | 8.21 on | A CA path set to NULL becomes the built-in one | 5df33efab4 | `TrustStore`, and an empty folder |
/// | 8.21 on | Escapes in a path are sent in upper case | 675a9b0189 | `EasyHandle.setExactTarget` |
/// | 8.22 on | A connection is reused unchecked for a second | 2f1e94eaed | `Connection.hasUnreadInput` |
package struct CurlVersion: Comparable, CustomStringConvertible, Sendable {
  /// The version as 0xMMmmpp.
  private let number: UInt32

  init(number: UInt32) { self.number = number }

  package init(_ major: UInt32, _ minor: UInt32, _ patch: UInt32 = 0) {
    number = major << 16 | minor << 8 | patch
  }

  package static func < (left: CurlVersion, right: CurlVersion) -> Bool { left.number < right.number }

  package var description: String { "\(number >> 16).\(number >> 8 & 0xFF)" }

  /// The oldest that the tests run on. Modules/CCurl/shim.h asks the same of the headers.
  static let oldestSupported: CurlVersion = CurlVersion(7, 81)

  /// `CURLINFO_CAINFO` and `CURLINFO_CAPATH` (7bc785387d).
  var reportsTrustPaths: Bool { self >= CurlVersion(7, 84) }

  /// `CURLOPT_QUICK_EXIT`, without which removing a handle waits for a lookup that hangs (49798cac83).
  var hasQuickExit: Bool { self >= CurlVersion(7, 87) }

  /// OpenSSL writes to the socket itself, without `MSG_NOSIGNAL` (55807e6c05).
  var raisesSIGPIPE: Bool { self < CurlVersion(7, 87) }

  /// Before this, a second request on a cleartext HTTP/2 connection fails in the framing layer (cbe9d82c22).
  package var reusesCleartextHTTP2: Bool { self >= CurlVersion(8, 0) }

  /// An HTTP/2 response that comes before the request's body has gone out may be dropped with the reset that
  /// follows it, and the upload then waits for good (744dcf22fa).
  package var mishandlesEarlyAnswers: Bool { self < .firstToKeepEarlyAnswers }
  static let firstToKeepEarlyAnswers: CurlVersion = CurlVersion(8, 1)

  /// `curl_global_trace`, which shows how each HTTP/2 stream ends (e12b39e133, fbacb14c4c).
  package var tracesFrames: Bool { self >= CurlVersion(8, 3) }

  /// A paused HTTP/1 transfer goes on reading its socket, into a buffer that fails at 64 MiB (8e2d7b9fa4).
  package var readsWhilePaused: Bool { self == CurlVersion(8, 5) }

  /// While one direction is paused, the other may stop too (from 6b9a591bf7 to cdd905a985).
  package var pausesBothDirections: Bool { (CurlVersion(8, 4)..<CurlVersion(8, 6)).contains(self) }

  /// A socket's event overwrites the note that HTTP/2 input is buffered, which then stays unread (f274fc5c68).
  var forgetsBufferedInput: Bool { self == CurlVersion(8, 6) }

  /// Each call sets the process's action for SIGPIPE back to the default, which kills (3eec5afbd0).
  var resetsSIGPIPEHandler: Bool { self == CurlVersion(8, 9, 1) }

  /// Without a CA file it may load its built-in one (eefd03c572, and 5df33efab4 after it).
  var mayLoadDefaultBundle: Bool { self >= CurlVersion(8, 17) }
  /// Before this, each handle keeps TLS sessions of its own unless they share (fa0ccd9f1f).
  package var poolsTLSSessions: Bool { self >= CurlVersion(8, 12) }
  /// `CURLMOPT_QUICK_EXIT`, without which closing a pool waits for a lookup that hangs (39036c9021).
  var hasMultiQuickExit: Bool { self >= CurlVersion(8, 20) }
}

/// The same for nghttp2, which speaks HTTP/2 for libcurl. The commits are nghttp2's.
package struct NGHTTP2Version: Sendable {
  /// The version as 0xMMmmpp.
  let number: UInt32

  /// Frames that were in flight for a stream we have reset count as abuse, and a thousand of them end the
  /// connection (from 06fb688b to c4e990bc).
  package var punishesLateFrames: Bool { (0x01_4300..<0x01_4500).contains(number) }
}
