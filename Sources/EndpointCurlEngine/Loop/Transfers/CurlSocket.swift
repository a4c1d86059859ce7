internal import CCurl
internal import CLinux
import EndpointCore
import Glibc

/// A connection that curl has only made, read and written through curl's TLS and proxy layers.
final class CurlSocket: ChannelSocket {
  private let easy: EasyHandle
  private let connection: Connection
  private let tlsLayerCount: Int
  /// What is unsent of TLS's closing alert, once that has been made.
  private var closingAlert: ArraySlice<UInt8>?

  init(_ easy: EasyHandle, on connection: Connection) {
    self.easy = easy
    self.connection = connection
    tlsLayerCount = [connection.origin, easy.pool.route.proxy?.origin].count { $0?.isSecure == true }
  }

  func read(into buffer: UnsafeMutableRawBufferPointer) -> ChannelReading {
    var count = 0
    let code = curl_easy_recv(easy.raw, buffer.baseAddress, buffer.count, &count)
    if code == CURLE_AGAIN { return .nothingYet }
    guard code == CURLE_OK || isEndWithoutAlert(code) else { return .end(failure(code)) }
    guard code != CURLE_OK || count == 0 else {
      return .bytes(count: count, isAll: tlsLayerCount == 0 && count < buffer.count)
    }
    // Healthy servers, nginx among them, leave their alert out once they have had ours.
    guard code != CURLE_OK || connection.lacksCloseNotify, closingAlert == nil else { return .end(nil) }
    return .end(
      TransportError(kind: .interrupted, message: "the connection ended without TLS's close_notify"))
  }

  func write(_ bytes: UnsafeRawBufferPointer) throws(TransportError) -> Int {
    var count = 0
    var code = CURLE_OK
    BrokenPipeGuard.keepingHandler { code = curl_easy_send(easy.raw, bytes.baseAddress, bytes.count, &count) }
    guard code == CURLE_OK || code == CURLE_AGAIN else { throw failure(code) }
    guard !connection.tlsLayers.contains(where: \.hasDroppedWrites) else { throw failure(CURLE_SEND_ERROR) }
    return code == CURLE_OK ? count : 0
  }

  /// Under TLS the end is an alert, as a bare FIN passes for a cut and makes a proxy close both directions.
  func endOutput() throws(TransportError) -> Bool {
    if closingAlert == nil && connection.tlsLayers.count == tlsLayerCount && !connection.isClosed {
      closingAlert = ClosingAlert.loaded?.make(through: connection.tlsLayers.compactMap(\.session))?[...]
    }
    guard !connection.isClosed else { throw failure(CURLE_SEND_ERROR) }
    guard let alert = closingAlert else {
      // It fails only if the peer is gone, which the next read says better.
      _ = shutdown(connection.socket, Int32(SHUT_WR))
      return true
    }
    let count = alert.withUnsafeBytes {
      send(connection.socket, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL | MSG_DONTWAIT))
    }
    guard count >= 0 else { return errno != EAGAIN && errno != EINTR }
    closingAlert = alert.dropFirst(count)
    return count == alert.count
  }

  var backlog: Int { connection.isClosed ? 0 : Int(ep_bytes_held_back(connection.socket)) }

  func watch(reads: Bool, writes: Bool) {
    guard !connection.isClosed else { return }
    easy.pool.watch(connection, reads: reads, writes: writes)
  }

  /// Some libcurls call an end without TLS's closing alert an error, and others an end.
  private func isEndWithoutAlert(_ code: CURLcode) -> Bool {
    let text = easy.errorText(for: code)
    return code == CURLE_RECV_ERROR
      && (text.contains("unexpected eof") || text.contains("SSL_ERROR_SYSCALL, errno 0"))
  }

  private func failure(_ code: CURLcode) -> TransportError {

    var error = TransportError(kind: .interrupted, message: easy.errorText(for: code))
    error.curlCode = Int(code.rawValue)
    return error
  }
}
