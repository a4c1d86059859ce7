import EndpointCore

/// A payload that the server sends in numbered pages. Declaring the conformance is enough.
public protocol EndpointPageable {
  /// The items to ask for on each page. The default is 30.
  static var perPage: Int { get }
  /// The query parameter for the page size. The default is `per_page`.
  static var perPageLabel: String { get }
  /// The query parameter for the page number. The default is `page`.
  static var pageLabel: String { get }
  /// Added to the page number, which starts at 1. Use -1 for a server that counts from 0.
  static var pageOffset: Int { get }
}

extension EndpointPageable {
  /// 30.
  public static var perPage: Int { 30 }
  /// `per_page`.
  public static var perPageLabel: String { "per_page" }
  /// `page`.
  public static var pageLabel: String { "page" }
  /// 0.
  public static var pageOffset: Int { 0 }

  /// A page size that the endpoint sets itself is kept.
  static func select(page: Int, in url: inout RequestURL) throws(TransportError) {
    let (number, overflow) = page.addingReportingOverflow(pageOffset)
    guard !overflow else { throw .invalidRequest("the page number is out of range") }
    url.setQueryValue(String(number), for: pageLabel)
    if !url.hasQueryValue(for: perPageLabel) { url.setQueryValue(String(perPage), for: perPageLabel) }
  }
}

extension Array: EndpointPageable where Element: EndpointPageable {
  /// The element's.
  public static var perPage: Int { Element.perPage }
  /// The element's.
  public static var perPageLabel: String { Element.perPageLabel }
  /// The element's.
  public static var pageLabel: String { Element.pageLabel }
  /// The element's.
  public static var pageOffset: Int { Element.pageOffset }
}
