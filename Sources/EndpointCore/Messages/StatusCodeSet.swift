/// The statuses that count as success.
package enum StatusCodeSet: Sendable, Equatable {
  case range(Range<Int>)
  case list([Int])

  package static var successful: StatusCodeSet { .range(200..<300) }

  package init<Codes: Collection<Int>>(_ codes: Codes) {
    if let range = codes as? Range<Int> {
      self = .range(range.clamped(to: 100..<1000))
    } else {
      self = .list((100..<1000).filter(codes.contains))
    }
  }

  package var codes: [Int] {
    switch self {
    case .range(let range): Array(range)
    case .list(let list): list
    }
  }

  package func contains(_ code: Int) -> Bool {
    switch self {
    case .range(let range): range.contains(code)
    case .list(let list): list.contains(code)
    }
  }
}
