/// Moves a value that is not Sendable to another thread.
///
/// Unchecked because the callback APIs take plain closures and endpoints. The guard is their contract:
/// from the call until the completion, the library uses the value on one thread at a time.
package struct Handoff<Value>: @unchecked Sendable {
  package let value: Value

  package init(_ value: Value) { self.value = value }
}
