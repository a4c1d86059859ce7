/// A first-in, first-out queue with amortised constant-time operations.
package struct FIFO<Element> {
  private var incoming: [Element] = []
  private var outgoing: [Element] = []

  package init() {}

  package var count: Int { incoming.count + outgoing.count }
  package var isEmpty: Bool { incoming.isEmpty && outgoing.isEmpty }

  package mutating func append(_ element: Element) { incoming.append(element) }

  package var first: Element? { outgoing.last ?? incoming.first }

  package mutating func removeAll(where isRemoved: (Element) -> Bool) {
    incoming.removeAll(where: isRemoved)
    outgoing.removeAll(where: isRemoved)
    incoming.releaseSpareCapacity()
    outgoing.releaseSpareCapacity()
  }

  package mutating func popFirst() -> Element? {
    if outgoing.isEmpty {
      swap(&incoming, &outgoing)
      outgoing.reverse()
    }
    outgoing.releaseSpareCapacity()
    return outgoing.popLast()
  }
}

extension FIFO: Sendable where Element: Sendable {}
