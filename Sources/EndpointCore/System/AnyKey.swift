/// A key or an index that is not known before the document is read.
struct AnyKey: CodingKey {
  var stringValue: String = ""
  var intValue: Int?

  init(stringValue: String) { self.stringValue = stringValue }
  init(intValue: Int) { self.intValue = intValue }
}
