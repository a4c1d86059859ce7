import EndpointCore
import Glibc

/// The two ends of a TCP socket.
enum SocketAddress {
  static func localPort(of socket: Int32) -> Int32? {
    // Both families keep the port at the same place.
    read(socket, with: getsockname) { address in
      address.withMemoryRebound(to: sockaddr_in.self, capacity: 1) {
        Int32(UInt16(bigEndian: $0.pointee.sin_port))
      }
    }
  }

  static func isConnected(_ socket: Int32) -> Bool { read(socket, with: getpeername) { _ in true } ?? false }

  static func peer(of socket: Int32) -> IPAddress? { read(socket, with: getpeername) { IPAddress($0) } }

  private static func read<Value>(
    _ socket: Int32,
    with call: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32,
    _ convert: (UnsafePointer<sockaddr>) -> Value?
  ) -> Value? {
    var storage = sockaddr_storage()
    var size = socklen_t(MemoryLayout<sockaddr_storage>.size)
    return withUnsafeMutablePointer(to: &storage) { storage in
      let address = UnsafeMutableRawPointer(storage).assumingMemoryBound(to: sockaddr.self)
      return call(socket, address, &size) == 0 ? convert(address) : nil
    }
  }
}
