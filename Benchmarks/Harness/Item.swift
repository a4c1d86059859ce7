/// What the real call sends.
package struct Order: Encodable, Sendable {
  let id: Int
  let name: String = "Widget"
  let quantity: Int = 3

  package init(id: Int) { self.id = id }
}

/// What nginx answers it with.
package struct Item: Decodable, Sendable {
  let id: Int
  let name: String
  let cents: Int
  let isActive: Bool

  package func check() { if cents != 499 { Job.fail("got the wrong item") } }
}
