import EndpointCore
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HeapTests {
  @Test func itAgreesWithASortedList() {
    var (random, heap, list) = (SeededRandom(seed: 25), Heap<Int>(by: <), [Int]())
    for _ in 0..<3000 {
      switch random.int(0..<100) {
      case 0:
        heap.removeAll { $0 % 3 == 0 }
        list.removeAll { $0 % 3 == 0 }
      case 1..<40:
        heap.removeFirst()
        list = Array(list.dropFirst())
      default:
        let value = random.int(0..<50)
        heap.insert(value)
        list = (list + [value]).sorted()
      }
      #expect(heap.first == list.first)
    }
  }
}
