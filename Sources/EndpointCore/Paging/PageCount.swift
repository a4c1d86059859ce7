import Foundation

/// One page, as it was loaded.
struct Page<Payload> {
  let payload: Payload
  let response: TransportResponse
  let itemCount: Int?

  var isEmpty: Bool {
    itemCount == 0
      || (response.body.count < 16
        && ["", "[]", "{}", "null"].contains(String(bytes: response.body.filter { $0 > 0x20 && $0 < 0x80 })))
  }

  func repeats(_ other: Page?) -> Bool {
    other.map { $0.response.body == response.body || (payload as? any Equatable)?.equals($0.payload) == true }
      ?? false
  }
}

/// What a listing has shown so far, and whether that proves its end.
struct PageCount<Payload> {
  private static var totalHeaders: [String] {
    ["X-Total-Count", "X-Total", "X-WP-Total", "Total-Count", "X-Pagination-Total-Count"]
  }
  /// How many pages after a repeated one are compared with it.
  static var lookAhead: Int { 2 }

  /// The first pages, as many as are compared.
  private(set) var start: [Page<Payload>] = []
  private(set) var previous: Page<Payload>?
  /// Nil once a page's items could not be counted.
  private var itemCount: Int? = 0
  private var statedTotal: Int?

  var hasReadStatedTotal: Bool { statedTotal.flatMap { total in itemCount.map { $0 >= total } } ?? false }

  /// The smallest total counts, as items may come and go meanwhile.
  mutating func noteTotal(in headers: HeaderFields) {
    let range = headers["Content-Range"].flatMap {
      $0.lowercased().hasPrefix("bytes") ? nil : $0.split(separator: "/").dropFirst().last
    }
    guard
      let stated = Self.totalHeaders.lazy.compactMap({ headers[$0]?.utf8.decimalValue }).first
        ?? range?.utf8.decimalValue
    else { return }
    statedTotal = min(statedTotal ?? .max, Int(clamping: stated))
  }

  /// The total says nothing of a listing that was not read from its start.
  mutating func noteLateStart() { itemCount = nil }

  mutating func add(_ page: Page<Payload>, countsItems: Bool) {
    if start.count <= Self.lookAhead { start.append(page) }
    previous = page
    itemCount = itemCount.flatMap { sum in page.itemCount.flatMap { countsItems ? sum + $0 : nil } }
  }

  /// Past the end, some servers give the last page again, and some the first. So may the data.
  func mayBePastTheEnd(_ page: Page<Payload>) -> Bool { page.repeats(previous) || page.repeats(start.first) }

  /// Whether `later`, which is `distance` pages on, is what a server would give next if `page` were past the end.
  func confirmsEnd(_ later: Page<Payload>, distance: Int, after page: Page<Payload>) -> Bool {
    later.repeats(page) || (page.repeats(start.first) && later.repeats(start.dropFirst(distance).first))
  }

  /// Only the stated total, or else a page that was shorter than the first, shows that a refusal is no fault.
  func isEnd(status: Int?) -> Bool {
    guard [400, 404, 416].contains(status) else { return false }
    return statedTotal != nil && itemCount != nil
      ? hasReadStatedTotal : previous?.itemCount ?? 0 < start.first?.itemCount ?? 0
  }

  func checkTotal(advice: String? = nil) throws(TransportError) {
    guard let statedTotal, let itemCount, itemCount < statedTotal else { return }
    throw TransportError(
      kind: .invalidResponse,
      message: "the listing ended after \(itemCount) of the \(statedTotal) items that the server announced"
        .adding(sentence: advice))
  }
}

extension Equatable {
  fileprivate func equals(_ other: Any) -> Bool { self == other as? Self }
}
