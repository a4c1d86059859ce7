/// A dictionary that keeps the values which were used most recently: at least half its capacity, and at most all.
package struct RecentValues<Key: Hashable, Value> {
  private let capacity: Int
  private var young: [Key: Value] = [:]
  private var old: [Key: Value] = [:]

  package init(capacity: Int) { self.capacity = capacity }

  package subscript(key: Key) -> Value? {
    mutating get {
      if let value = young[key] { return value }
      guard let value = old[key] else { return nil }
      self[key] = value
      return value
    }
    set {
      old[key] = nil
      young[key] = newValue
      if young.count >= capacity / 2 { old = exchange(&young, with: [:]) }
    }
  }
}
