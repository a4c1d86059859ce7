import Foundation

extension Data {
  package init(copying bytes: UnsafeRawBufferPointer) {
    self = bytes.baseAddress.map { Data(bytes: $0, count: bytes.count) } ?? Data()
  }
}
