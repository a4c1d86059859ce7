import Foundation

/// The payloads of a paged listing. Each page is loaded only when it is asked for.
///
/// The next page is the cursor's, if there is a cursor; else the `Link: rel=next`, if the server sends paging
/// links; else the next number, until a page is empty or the server keeps repeating one. A loop throws, and so does a
/// listing that ends short of the total that its server states.
///
/// Links end with a page that has no `next`, or one with `results="false"`. A cursor also ends when it comes back
/// the same with no items. Counting also ends when a 400, 404 or 416 follows a page that was shorter than the
/// first.
///
/// A counted page that equals the first or the one before may be data. So the next two pages and one far past it
/// are loaded, and it is the end only if those repeat too.
///
/// These throw `invalidResponse`, after the pages before them:
///
/// - A link or cursor that was already followed, or 100 linked pages in a row that are empty or the same.
/// - A 202, an announced page with no body that is no 204, or a next link that cannot be read.
/// - A server that gives the first page for every number.
/// - A listing that was read from its start, and ends short of the total in a header such as `X-Total-Count` or
///   `Content-Range`. A refusal short of that total is thrown as it is.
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
  private var countItems: ((Payload) -> Int)?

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
    pages.countItems = { read($0).count }
    return PageItems(pages: pages, read: read)
  }

  /// Starts at the first page.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(pages: self) }

  /// Loads the pages.
  public struct AsyncIterator: AsyncIteratorProtocol {
    /// How far past a repeated page the server is asked for one that cannot exist.
    private static var probeDistances: [Int] { [10_000, 50] }

    private let pages: PageSequence
    private var walk: PageWalk = PageWalk()
    private var count: PageCount<Payload> = PageCount()
    /// Pages that were loaded ahead of their turn, by number.
    private var ahead: [Int: Result<Page<Payload>, any Error>] = [:]
    /// An error in finding the next page waits, so that the page before it is not lost.
    private var pendingError: TransportError?

    fileprivate init(pages: PageSequence) { self.pages = pages }

    /// The next page, or nil after the last.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Payload? {
      do {
        if let error = pendingError.take() { throw error }
        guard walk.step != nil else { return nil }
        let payload = try await loadPage()
        if payload == nil { walk.step = nil }
        return payload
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
      let page: Page<Payload>
      do {
        page =
          if let loaded = ahead.removeValue(forKey: walk.number) { try loaded.get() } else {
            try await load(request, walk.number)
          }
      } catch let empty as EmptyPage {
        do { try checkEnd(at: empty.response) } catch { throw error.located(at: request) }
        return nil
      } catch let error as any StatusFailure
        where walk.step == .numbered && count.isEnd(status: error.refusedStatus)
      {
        return nil
      }
      count.noteTotal(in: page.response.headers)
      if walk.number == 1 && startsLate(page, request) { count.noteLateStart() }
      do {
        let step = walk.step
        if try advanceByCursorOrLink(of: page, from: request.url) {
          let isRepeated = page.response.body == count.previous?.response.body
          add(page)
          try walk.judgeStep(after: step, isEmpty: page.isEmpty, isRepeated: isRepeated)
          if walk.step == nil { try count.checkTotal() }
          return page.payload
        }
      } catch {
        pendingError = error.located(at: request)
        return page.payload
      }
      do {
        return try await takeCounted(page, of: request)
      } catch let error as TransportError {
        throw error.located(at: request)
      }
    }

    private func load(
      _ request: TransportRequest, _ number: Int, isolation: isolated (any Actor)? = #isolation
    )
      async throws -> Page<Payload>
    {
      let (payload, response) = try await pages.load(request, number)
      return Page(
        payload: payload, response: response,
        itemCount: pages.countItems?(payload) ?? (payload as? any Collection)?.count)
    }

    private func startsLate(_ first: Page<Payload>, _ request: TransportRequest) -> Bool {
      pages.cursor.map { request.url.hasQueryValue(for: $0.name) }
        ?? first.response.links(of: request.url).contains {
          $0.leadsToResults && !Set($0.relations).isDisjoint(with: ["prev", "previous"])
        }
    }

    private mutating func add(_ page: Page<Payload>) {
      count.add(page, countsItems: pages.countItems != nil || page.payload is [Any])
    }

    /// For a response with no payload.
    private mutating func checkEnd(at response: TransportResponse) throws(TransportError) {
      try response.checkLinks()
      count.noteTotal(in: response.headers)
      try count.checkTotal()
      guard response.statusCode != 204, response.body.isEmpty,
        walk.step != .numbered || response.hasUnprovenEnd
      else { return }
      throw TransportError(kind: .invalidResponse, message: "page \(walk.number) came with no body")
    }

    /// Returns false if the pages are counted instead.
    private mutating func advanceByCursorOrLink(of page: Page<Payload>, from url: RequestURL)
      throws(TransportError) -> Bool
    {
      guard let cursor = pages.cursor else { return try walk.advance(byLinksOf: page.response, from: url) }
      walk.advance(
        to: cursor.read(page.payload).flatMap { $0.isEmpty ? nil : .cursor(name: cursor.name, value: $0) })
      return true
    }

    private mutating func takeCounted(
      _ page: Page<Payload>, of request: TransportRequest, isolation: isolated (any Actor)? = #isolation
    ) async throws -> Payload? {
      guard !page.isEmpty else {
        try count.checkTotal()
        return nil
      }
      if count.mayBePastTheEnd(page) {
        if count.hasReadStatedTotal { return nil }
        if try await isRepeatedWithoutEnd(page) {
          guard walk.number != 2 else {
            throw TransportError(
              kind: .invalidResponse,
              message:
                "page 2 equals the one before, so the server ignores the page number or has only one page. Check pageLabel and pageOffset."
            )
          }
          try count.checkTotal()
          return nil
        }
      }
      add(page)
      walk.advance(to: pages.isNumbered ? .numbered : nil)
      do {
        if !pages.isNumbered {
          try count.checkTotal(advice: "To count its pages, make the payload EndpointPageable.")
        }
      } catch {
        pendingError = error.located(at: request)
      }
      return page.payload
    }

    /// All pages past the end are alike. So a later one that differs, is empty or is missing shows that this one is data.
    private mutating func isRepeatedWithoutEnd(
      _ page: Page<Payload>, isolation: isolated (any Actor)? = #isolation
    )
      async throws -> Bool
    {
      for distance in 1...PageCount<Payload>.lookAhead {
        let number = walk.number + distance
        let later = if let loaded = ahead[number] { loaded } else { try await probe(number) }
        ahead[number] = later
        guard case .success(let later) = later, count.confirmsEnd(later, distance: distance, after: page)
        else { return false }
      }
      // A server may also start the listing over, so each far page is a whole number of rounds on.
      let length = walk.number - 1
      for distance in Self.probeDistances {
        switch try await probe(walk.number + (distance / length + 1) * length) {
        case .success(let far): return far.repeats(page)
        // Such a refusal may be of the number's size, and not for want of a page.
        case .failure(let error as any StatusFailure) where [400, 422].contains(error.refusedStatus): continue
        case .failure: return false
        }
      }
      return false
    }

    /// Throws only what says nothing about where the listing ends.
    private func probe(_ number: Int, isolation: isolated (any Actor)? = #isolation) async throws -> Result<
      Page<Payload>, any Error
    > {
      do {
        return .success(try await load(try pages.makeRequest(number), number))
      } catch
        where error is EmptyPage
        || [400, 404, 416, 422].contains((error as? any StatusFailure)?.refusedStatus)
      {
        return .failure(error)
      }
    }
  }
}

extension PageSequence where Payload: Sequence {
  /// The items of all pages, one by one.
  public var items: PageItems<Payload, Payload.Element> { items { Array($0) } }
}

/// What a page's loader throws for a response with no payload and no link to another.
struct EmptyPage: Error {
  let response: TransportResponse
}
