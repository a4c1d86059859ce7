/// The statuses that count as success.
package enum StatusCodeSet: Sendable, Equatable {
  case range(Range<Int>)
  case list([Int])

  package static var successful: StatusCodeSet { .range(200..<300) }

  package init<Codes: Collection<Int>>(_ codes: Codes) {
    if Codes.self == Range<Int>.self, let range = codes as? Range<Int> {
      self = .range(range.clamped(to: 100..<1000))
    } else if let list = codes as? [Int] {
      self.init(list)
    } else if let range = codes as? ClosedRange<Int> {
      self = .list(Array(max(100, min(range.lowerBound, 1000))..<max(100, min(range.upperBound, 999) + 1)))
    } else {
      self.init(Array(codes.prefix(1 << 20)))
    }
  }

  package init(_ list: [Int]) {
    let isTidy = list.indices.allSatisfy { list[$0] > ($0 == 0 ? 99 : list[$0 - 1]) } && list.last ?? 0 < 1000
    self = .list(isTidy ? list : Set(list).filter((100..<1000).contains).sorted())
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
