import EndpointCore
import Foundation

/// A request as it came over the socket.
public struct WireRequest: Sendable {
  public let head: String
  public let method: String
  public let target: String
  public let headers: HeaderFields
  public var body = Data()
  /// Which connection carried it, and which request of the server's it is, both from 1.
  public var connection = 0
  public var number = 0

  public func query(_ name: String) -> String? {
    URLComponents(string: target)?.queryItems?.first { $0.name == name }?.value
  }
}

/// The server's side of one connection. Every call blocks.
public final class Peer {
  public let socket: Int32
  private var buffer = Data()
  public private(set) var isOpen = true
  /// The window that an HTTP/2 client's settings give each stream.
  var firstStreamWindow = 65_535

  init(socket: Int32) { self.socket = socket }

  public static func connect(toPort port: Int) -> Peer {
    let socket = Glibc.socket(AF_INET, streamType, 0)
    withSocketAddress("127.0.0.1", port: port) { _ = Glibc.connect(socket, $0, $1) }
    var one: Int32 = 1
    setsockopt(socket, Int32(IPPROTO_TCP), TCP_NODELAY, &one, 4)
    return Peer(socket: socket)
  }

  /// Whatever has arrived, or nil at the end.
  public func readSome() -> Data? {
    guard buffer.isEmpty else {
      defer { buffer = Data() }
      return buffer
    }
    var chunk = Data(count: 1 << 16)
    let count = chunk.withUnsafeMutableBytes { recv(socket, $0.baseAddress, $0.count, 0) }
    return count > 0 ? chunk.prefix(count) : nil
  }

  public func read(_ count: Int) -> Data? {
    guard count > 0 else { return Data() }
    var data = Data()
    while data.count < count {
      guard let chunk = readSome() else { return nil }
      data += chunk
    }
    buffer = Data(data.dropFirst(count))
    return Data(data.prefix(count))
  }

  private func read(through marker: String) -> String? {
    var data = Data()
    while let chunk = readSome() {
      data += chunk
      guard let range = data.range(of: marker.bytes) else { continue }
      buffer = Data(data[range.upperBound...])
      return data[..<range.lowerBound].text
    }
    return nil
  }

  public func readHead() -> WireRequest? {
    guard let head = read(through: "\r\n\r\n") else { return nil }
    let lines = head.components(separatedBy: "\r\n")
    let words = lines[0].components(separatedBy: " ") + [""]
    var headers = HeaderFields()
    for line in lines.dropFirst() {
      let name = line.prefix { $0 != ":" }
      headers.add(String(name), line.dropFirst(name.count + 1).trimmingCharacters(in: .whitespaces))
    }
    return WireRequest(head: head, method: words[0], target: words[1], headers: headers)
  }

  /// Nil if the body was cut off.
  public func readBody(of request: WireRequest) -> Data? {
    guard request.headers["Transfer-Encoding"] == "chunked" else {
      return read(request.headers["Content-Length"].flatMap { Int($0) } ?? 0)
    }
    var body = Data()
    while let chunk = readChunk() {
      if chunk.isEmpty { return body }
      body += chunk
    }
    return nil
  }

  /// The last chunk is empty.
  public func readChunk() -> Data? {
    read(through: "\r\n").flatMap { Int($0, radix: 16) }.flatMap { read($0 + 2) }?.dropLast(2)
  }

  /// Returns false once the client has gone.
  @discardableResult
  public func write(_ data: Data) -> Bool {
    var rest = data
    // A process that is stopped and continued gets a short count from a send that was waiting.
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes { send(socket, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
      guard count > 0 else { return false }
      rest = rest.dropFirst(count)
    }
    return true
  }

  @discardableResult
  public func write(_ text: String) -> Bool { write(text.bytes) }

  public func writeHead(_ status: Int = 200, _ headers: HeaderFields = [:], length: Int? = nil) {
    write(Self.head(status, headers, length: length))
  }

  @discardableResult
  public func writeChunk(_ data: Data) -> Bool {
    write("\(String(data.count, radix: 16))\r\n".bytes + data + "\r\n".bytes)
  }

  public func respond(_ status: Int = 200, _ headers: HeaderFields = [:], body: Data = Data()) {
    write(Self.head(status, headers, length: body.count).bytes + body)
  }

  public func respond(_ status: Int = 200, _ headers: HeaderFields = [:], json: String) {
    var headers = headers
    headers["Content-Type"] = headers["Content-Type"] ?? "application/json"
    respond(status, headers, body: json.bytes)
  }

  /// Without a length, the body is chunked.
  private static func head(_ status: Int, _ headers: HeaderFields, length: Int?) -> String {
    let framing = length.map { "Content-Length: \($0)" } ?? "Transfer-Encoding: chunked"
    return (["HTTP/1.1 \(status) Scripted"] + headers.map { "\($0.name): \($0.value)" } + [framing, "", ""])
      .joined(separator: "\r\n")
  }

  /// Says nothing, until the client goes or the server stops.
  public func hang() {
    while readSome() != nil {}
    isOpen = false
  }

  /// Neither reads nor writes, until the server stops.
  public func freeze() {
    var entry = pollfd(fd: socket, events: 0, revents: 0)
    poll(&entry, 1, 60_000)
    isOpen = false
  }

  /// The connection closes when the script returns.
  public func close() { isOpen = false }

  public func reset() {
    var option = linger(l_onoff: 1, l_linger: 0)
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &option, socklen_t(MemoryLayout<linger>.size))
    isOpen = false
  }

  public func pause(_ seconds: Double) { Thread.sleep(forTimeInterval: seconds) }
}

let streamType = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)

public func withSocketAddress(
  _ address: String, port: Int, _ body: (UnsafePointer<sockaddr>, socklen_t) -> Void
) {
  var hints = addrinfo()
  hints.ai_flags = AI_NUMERICHOST
  var list: UnsafeMutablePointer<addrinfo>?
  precondition(getaddrinfo(address, String(port), &hints, &list) == 0)
  body(list!.pointee.ai_addr, list!.pointee.ai_addrlen)
  freeaddrinfo(list)
}
