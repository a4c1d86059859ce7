/// A binary heap: a queue whose first element is always the least.
package struct Heap<Element> {
  private var elements: [Element] = []
  private let precedes: (Element, Element) -> Bool

  package init(by precedes: @escaping (Element, Element) -> Bool) { self.precedes = precedes }

  package var count: Int { elements.count }
  package var first: Element? { elements.first }

  package mutating func insert(_ element: Element) {
    var index = elements.count
    elements.append(element)
    while index > 0, precedes(element, elements[(index - 1) / 2]) {
      elements.swapAt(index, (index - 1) / 2)
      index = (index - 1) / 2
    }
  }

  package mutating func removeFirst() {
    guard let last = elements.popLast(), !elements.isEmpty else { return elements.releaseSpareCapacity() }
    elements[0] = last
    var index = 0
    while case var child = 2 * index + 1, child < elements.count {
      if child + 1 < elements.count, precedes(elements[child + 1], elements[child]) { child += 1 }
      guard precedes(elements[child], last) else { break }
      elements.swapAt(index, child)
      index = child
    }
  }

  /// A sorted array is a heap too.
  package mutating func removeAll(where isRemoved: (Element) -> Bool) {
    elements = elements.filter { !isRemoved($0) }.sorted(by: precedes)
  }
}
