internal import CCurl
import EndpointCore

/// A request's header lines as a `curl_slist`, in one block that a handle uses again and again.
///
/// Curl only reads the list. Its own functions would allocate twice for each line.
final class HeaderList {
  private static let keptBytes: Int = 8 << 10

  @exclusivity(unchecked) private var block: UnsafeMutableRawBufferPointer = UnsafeMutableRawBufferPointer(
    start: nil, count: 0)
  @exclusivity(unchecked) private var end: Int = 0
  @exclusivity(unchecked) private var last: UnsafeMutablePointer<curl_slist>?

  deinit { block.deallocate() }

  var head: UnsafeRawPointer? { last == nil ? nil : UnsafeRawPointer(block.baseAddress) }

  /// Starts again, with room for these lines and for three of our own.
  func reset(for fields: [HeaderFields.Field]) {
    let ownLineBytes = 128
    let needed = fields.reduce(3 * ownLineBytes) {
      $0 + Self.size(ofLineWith: $1.name.utf8.count + $1.value.utf8.count)
    }
    if needed > block.count || (block.count > Self.keptBytes && needed <= Self.keptBytes) {
      block.deallocate()
      block = .allocate(byteCount: max(needed, 768), alignment: MemoryLayout<curl_slist>.alignment)
    }
    end = 0
    last = nil
  }

  /// With no value it removes a header that curl would send.
  func append(_ name: String, _ value: String?) {
    name.withBytes { name in
      (value ?? "").withBytes { append(name, $0, isRemoval: value == nil) }
    }
  }

  /// To curl, `Name:` removes a header and `Name;` sends it empty.
  private func append(
    _ name: UnsafeBufferPointer<UInt8>, _ value: UnsafeBufferPointer<UInt8>, isRemoval: Bool
  ) {
    let size = Self.size(ofLineWith: name.count + value.count)
    guard let base = block.baseAddress, size <= block.count - end else {
      return assertionFailure("`reset` has made room.")
    }
    let start = base + end + MemoryLayout<curl_slist>.size
    var next = start
    func put(_ bytes: UnsafeBufferPointer<UInt8>) {
      if let source = bytes.baseAddress { next.copyMemory(from: source, byteCount: bytes.count) }
      next += bytes.count
    }
    let isEmpty = value.allSatisfy(\.isBlank)
    let separator: StaticString = isRemoval ? ":" : isEmpty ? ";" : ": "
    put(name)
    separator.withUTF8Buffer(put)
    if !isEmpty { put(value) }
    next.storeBytes(of: 0, as: UInt8.self)
    let node = (base + end).initializeMemory(
      as: curl_slist.self, to: curl_slist(data: start.assumingMemoryBound(to: CChar.self), next: nil))
    last?.pointee.next = node
    last = node
    end += size
  }

  private static func size(ofLineWith textBytes: Int) -> Int {
    let alignment = MemoryLayout<curl_slist>.alignment
    return (MemoryLayout<curl_slist>.size + textBytes + 3 + alignment) / alignment
      * alignment
  }
}
