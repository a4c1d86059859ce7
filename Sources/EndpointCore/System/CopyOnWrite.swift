/// A large value kept as one word.
///
/// A request, a response and room for an error are in the frame of every async call of a load. Inline, they made
/// each waiting load several kilobytes larger.
struct CopyOnWrite<Value: Sendable>: Sendable {
  /// Unchecked because it is written only through its one reference.
  private final class Storage: @unchecked Sendable {
    @exclusivity(unchecked) var value: Value

    init(_ value: Value) { self.value = value }
  }

  private var storage: Storage

  init(_ value: Value) { storage = Storage(value) }

  var value: Value {
    _read { yield storage.value }
    _modify {
      if !isKnownUniquelyReferenced(&storage) { copyStorage() }
      yield &storage.value
    }
  }

  /// Inlined, it would put room for a whole value into the frame of each async caller.
  @inline(never) private mutating func copyStorage() { storage = Storage(storage.value) }
}

extension CopyOnWrite: Equatable where Value: Equatable {
  static func == (left: Self, right: Self) -> Bool {
    left.storage === right.storage || left.value == right.value
  }
}

extension CopyOnWrite: Hashable where Value: Hashable {
  func hash(into hasher: inout Hasher) { hasher.combine(value) }
}
