import Foundation

/// The payloads of a paged listing. Each page is loaded only when it is asked for.
///
/// The next page is the cursor's, if there is a cursor; else the `Link: rel=next`, if the server sends paging
/// links; else the next number, until a page is empty or repeats one. A loop throws, and so does a second
/// page that equals the first.
public struct PageSequence<Payload>: AsyncSequence {
  package typealias Loader =
    nonisolated(nonsending) (_ request: TransportRequest, _ page: Int) async throws -> (
      Payload, TransportResponse
    )

  private let makeRequest: (_ page: Int) throws -> TransportRequest
  private let load: Loader
  private let fail: (any Error) -> any Error
  private let isNumbered: Bool
  private let context: TransportContext
  private var cursor: (name: String, read: (Payload) -> String?)?
  private var itemCount: (Payload) -> Int? = { ($0 as? any Collection)?.count }

  package init(
    isNumbered: Bool, context: TransportContext,
    makeRequest: @escaping (_ page: Int) throws -> TransportRequest,
    load: @escaping Loader, fail: @escaping (any Error) -> any Error = { $0 }
  ) {
    self.isNumbered = isNumbered
    self.context = context
    self.makeRequest = makeRequest
    self.load = load
    self.fail = fail
  }

  /// Pages by a cursor in each payload, sent back as the query parameter `name`. Nil or empty ends the pages.
  public func cursor(_ name: String, _ read: @escaping (Payload) -> String?) -> PageSequence {
    var pages = self
    pages.cursor = (name, read)
    return pages
  }

  /// The items of payloads that wrap them. A page without items counts as empty.
  public func items<Item>(_ read: @escaping (Payload) -> [Item]) -> PageItems<Payload, Item> {
    var pages = self
    pages.itemCount = { read($0).count }
    return PageItems(pages: pages, read: read)
  }

  /// Starts at the first page.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(pages: self) }

  private struct Page {
    let payload: Payload
    let body: Data
    let itemCount: Int?

    var isEmpty: Bool { itemCount == 0 || body.isEmptyListing }

    func repeats(_ other: Page?) -> Bool {
      other.map { $0.body == body || (payload as? any Equatable)?.equals($0.payload) == true } ?? false
    }
  }

  /// Loads the pages.
  public struct AsyncIterator: AsyncIteratorProtocol {
    private let pages: PageSequence
    private var walk: PageWalk = PageWalk()
    private var first: Page?
    private var previous: Page?
    /// An error in finding the next page waits, so that the page before it is not lost.
    private var pendingError: TransportError?

    fileprivate init(pages: PageSequence) { self.pages = pages }

    /// The next page, or nil after the last.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Payload? {
      do {
        if let error = pendingError.take() { throw error }
        guard walk.step != nil else { return nil }
        return try await loadPage()
      } catch {
        walk.step = nil
        throw pages.fail(error)
      }
    }

    private mutating func loadPage(isolation: isolated (any Actor)? = #isolation) async throws -> Payload? {
      var request = try pages.makeRequest(walk.step == .numbered ? walk.number : 1)
      request.adopt(pages.context)
      do {
        let allowsInsecure = request.options.merged(over: pages.context.options).allowsInsecureRedirects
        try walk.adapt(&request, allowsInsecure: allowsInsecure ?? false)
        try walk.visit(request)
      } catch {
        throw error.located(at: request)
      }
      let payload: Payload
      let response: TransportResponse
      do {
        (payload, response) = try await pages.load(request, walk.number)
      } catch  where error is EmptyPage || (error as? any StatusFailure).map(isPastTheEnd) == true {
        walk.step = nil
        return nil
      }
      let page = Page(payload: payload, body: response.body, itemCount: pages.itemCount(payload))
      defer { previous = page }
      do {
        let step = walk.step
        if try advanceByCursorOrLink(of: page, response, from: request.url) {
          try walk.judgeStep(after: step, isEmpty: page.isEmpty, isRepeated: page.body == previous?.body)
          return payload
        }
      } catch {
        pendingError = error.located(at: request)
        return payload
      }
      return try count(page, of: request)
    }

    /// Returns false if the pages are counted instead.
    private mutating func advanceByCursorOrLink(
      of page: Page, _ response: TransportResponse, from url: RequestURL
    ) throws(TransportError) -> Bool {
      guard let cursor = pages.cursor else { return try walk.advance(byLinksOf: response, from: url) }
      walk.advance(
        to: cursor.read(page.payload).flatMap { $0.isEmpty ? nil : .cursor(name: cursor.name, value: $0) })
      return true
    }

    private mutating func count(_ page: Page, of request: TransportRequest) throws -> Payload? {
      guard walk.number != 2 || !page.repeats(previous) else {
        throw TransportError(
          kind: .invalidResponse,
          message:
            "page 2 equals the one before, so the server ignores the page number or has only one page. Check pageLabel and pageOffset."
        ).located(at: request)
      }
      // Past the end, some servers give the last page again, and some the first.
      guard !page.isEmpty, !page.repeats(previous), !page.repeats(first) else {
        walk.step = nil
        return nil
      }
      first = first ?? page
      walk.advance(to: pages.isNumbered ? .numbered : nil)
      return page.payload
    }

    /// Only a page that was shorter than the first shows that such a status means the end, and not a fault.
    private func isPastTheEnd(_ error: any StatusFailure) -> Bool {
      walk.step == .numbered && [400, 404, 416].contains(error.refusedStatus)
        && previous?.itemCount ?? 0 < first?.itemCount ?? 0
    }
  }
}

extension PageSequence where Payload: Sequence {
  /// The items of all pages, one by one.
  public var items: PageItems<Payload, Payload.Element> { items { Array($0) } }
}

/// What a page's loader throws for a response with no body, which ends the pages.
struct EmptyPage: Error {}

extension Data {
  fileprivate var isEmptyListing: Bool {
    count < 16 && ["", "[]", "{}", "null"].contains(String(bytes: filter { $0 > 0x20 && $0 < 0x80 }))
  }
}

extension Equatable {
  fileprivate func equals(_ other: Any) -> Bool { self == other as? Self }
}
