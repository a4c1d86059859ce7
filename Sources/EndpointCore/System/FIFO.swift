/// A first-in, first-out queue with amortised constant-time operations.
///
/// It is inlinable, as unspecialized it took a hundredth of each request.
@usableFromInline package struct FIFO<Element> {
  @usableFromInline var incoming: [Element] = []
  @usableFromInline var outgoing: [Element] = []

  package init() {}

  @inlinable package var count: Int { incoming.count + outgoing.count }
  @inlinable package var isEmpty: Bool { incoming.isEmpty && outgoing.isEmpty }

  @inlinable package mutating func append(_ element: Element) { incoming.append(element) }

  @inlinable package var first: Element? { outgoing.last ?? incoming.first }

  @inlinable package mutating func removeAll(where isRemoved: (Element) -> Bool) {
    incoming.removeAll(where: isRemoved)
    outgoing.removeAll(where: isRemoved)
    incoming.releaseSpareCapacity()
    outgoing.releaseSpareCapacity()
  }

  @inlinable package mutating func popFirst() -> Element? {
    if outgoing.isEmpty {
      swap(&incoming, &outgoing)
      outgoing.reverse()
    }
    outgoing.releaseSpareCapacity()
    return outgoing.popLast()
  }
}

extension FIFO: Sendable where Element: Sendable {}

extension Array {
  /// Gives up the room that a burst has left.
  @inlinable package mutating func releaseSpareCapacity() {
    if capacity > 4096 && count < capacity / 8 { self = map { $0 } }
  }
}
