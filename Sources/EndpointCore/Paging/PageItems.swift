/// The items of a paged listing. A page is loaded when the one before has been used up.
public struct PageItems<Payload, Element>: AsyncSequence {
  let pages: PageSequence<Payload>
  let read: (Payload) -> [Element]

  /// Starts at the first item.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(pages: pages.makeAsyncIterator(), read: read)
  }

  /// Yields the items.
  public struct AsyncIterator: AsyncIteratorProtocol {
    var pages: PageSequence<Payload>.AsyncIterator
    let read: (Payload) -> [Element]
    var remaining: ArraySlice<Element> = []

    /// The next item, or nil after the last.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Element? {
      while remaining.isEmpty, let page = try await pages.next(isolation: isolation) {
        remaining = read(page)[...]
      }
      return remaining.popFirst()
    }
  }
}
