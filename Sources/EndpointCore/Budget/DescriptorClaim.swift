/// What a transfer asks of the budget.
package struct DescriptorClaim: Equatable, Sendable {
  package enum Use: Int, CaseIterable, Sendable {
    case brief, file, stream
  }

  /// A download has its file open, and beside it its record or its folder.
  package static let filesOfDownload: Int = 2

  package let use: Use
  package let descriptors: Int

  /// Sockets, and what libcurl opens for a pool.
  package static func sockets(_ count: Int) -> DescriptorClaim {
    DescriptorClaim(use: .brief, descriptors: count)
  }

  package static func files(_ count: Int) -> DescriptorClaim {
    DescriptorClaim(use: .file, descriptors: count)
  }

  /// A place among the open streams. The socket is claimed apart, as it may outlast the stream.
  package static var stream: DescriptorClaim { DescriptorClaim(use: .stream, descriptors: 0) }

  /// With the connection that the transfer keeps busy.
  var weight: Int { descriptors + 1 }
}
