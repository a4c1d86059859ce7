import EndpointCore

/// Something that the loop wakes at a time. Only the loop's queue touches it.
class Scheduled {
  @exclusivity(unchecked) fileprivate var heapIndex: Int = -1

  /// Called once the time has come, after it has left the heap.
  func timerFired(at now: Nanoseconds) {}
}

/// A binary heap of wake-up times.
///
/// A time only ever moves earlier. What became due later is woken early and schedules itself again,
/// so that the common case, progress, costs nothing.
final class TimerHeap {
  private struct Entry {
    var time: Nanoseconds
    /// Retained once for as long as it is in the heap, so that moving entries costs no reference counting.
    let item: Unmanaged<Scheduled>
  }

  @exclusivity(unchecked) private var entries: [Entry] = []

  var earliest: Nanoseconds { entries.first?.time ?? .max }
  var items: [Scheduled] { entries.map { $0.item.takeUnretainedValue() } }

  func schedule(_ item: Scheduled, noLaterThan time: Nanoseconds) {
    if item.heapIndex < 0 {
      entries.append(Entry(time: time, item: .passRetained(item)))
      settle(entries[entries.count - 1], from: entries.count - 1)
    } else if time < entries[item.heapIndex].time {
      settle(Entry(time: time, item: .passUnretained(item)), from: item.heapIndex)
    }
  }

  func remove(_ item: Scheduled) {
    let index = item.heapIndex
    guard index >= 0, let last = entries.popLast() else { return }
    if index < entries.count { settle(last, from: index) }
    entries.releaseSpareCapacity()
    item.heapIndex = -1
    Unmanaged.passUnretained(item).release()
  }

  func popDue(at now: Nanoseconds) -> Scheduled? {
    guard let first = entries.first, first.time <= now else { return nil }
    let item = first.item.takeUnretainedValue()
    remove(item)
    return item
  }

  /// Puts `entry` into the hole at `start`, moving the hole up or down as the order needs.
  private func settle(_ entry: Entry, from start: Int) {
    entries.withUnsafeMutableBufferPointer { entries in
      var hole = start
      func fill(with entry: Entry) {
        entries[hole] = entry
        entry.item._withUnsafeGuaranteedRef { $0.heapIndex = hole }
      }
      while hole > 0, entry.time < entries[(hole - 1) / 2].time {
        fill(with: entries[(hole - 1) / 2])
        hole = (hole - 1) / 2
      }
      while 2 * hole + 1 < entries.count {
        var child = 2 * hole + 1
        if child + 1 < entries.count, entries[child + 1].time < entries[child].time { child += 1 }
        guard entries[child].time < entry.time else { break }
        fill(with: entries[child])
        hole = child
      }
      fill(with: entry)
    }
  }
}
