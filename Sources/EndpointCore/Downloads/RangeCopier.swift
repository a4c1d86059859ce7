import Foundation

/// Fills a file from several connections at once, as a `RangeTable` says.
///
/// 1. The first answer is read on, and a range is asked for on each further connection.
/// 2. When one ends, or while one is unused, the table is asked for more work.
/// 3. A connection that fails or is refused is not replaced. The last such failure is the download's.
/// 4. While the server grants no ranges, none is asked for. Each answer then reads on, and overtakes slower ones.
/// 5. Once the file is complete, whatever still waits is cancelled.
final class RangeCopier: Sendable {
  private enum Event {
    case ended(failure: (any Error)?)
    case tick
  }

  private static let tickInterval: Duration = .milliseconds(100)

  private let file: OpenFile
  private let source: RangeSource
  private let connections: Int
  private let pace: BytePace?
  private let journal: ResumeJournal?
  private let table: Locked<RangeTable>
  /// A lock of its own, as it calls the user's handler.
  private let meter: Locked<ProgressMeter>

  init(
    into file: OpenFile, from source: RangeSource, table: RangeTable, connections: Int, pace: BytePace?,
    journal: ResumeJournal?, progress: ProgressHandler?
  ) {
    self.file = file
    self.source = source
    self.connections = connections
    self.pace = pace
    self.journal = journal
    self.table = Locked(table)
    meter = Locked(ProgressMeter(from: table.writtenCount, total: source.length, handler: progress))
  }

  /// `first` goes from `position` to the file's end, and `chunk` has already been read from it.
  func run(first: BodyReader, at position: Int64, after chunk: [UInt8], budget: DescriptorBudget) async throws
  {
    try await withThrowingTaskGroup(of: Event.self) { group in
      defer { group.cancelAll() }
      group.addTask {
        try await self.work(as: 0) {
          try await self.copy(first, position..<self.source.length, as: 0, after: chunk)
        }
      }
      var (allowed, running, lastReader, isTicking) = (connections, 1, 0, false)
      var lastFailure: any Error = TransportError.cancelled
      // The download's own lease counts for one connection, so it never waits for the budget while it holds its file.
      var leases: [DescriptorLease] = []
      while !table.withLock({ $0.isComplete }) {
        let cause = source.pause.cause
        while running < allowed, !Task.isCancelled, cause == nil {
          if leases.count < running, let lease = budget.lease(.files(0)) { leases.append(lease) }
          let reader = lastReader + 1
          guard leases.count >= running, let range = table.withLock({ $0.assign(to: reader, now: .now) })
          else { break }
          (running, lastReader) = (running + 1, reader)
          group.addTask { try await self.work(as: reader) { try await self.fetch(range, as: reader) } }
        }
        guard running > 0 else { throw failure(after: lastFailure, pausedBy: cause) }
        leases.removeLast(max(0, leases.count - (running - 1)))
        if running < allowed && !exchange(&isTicking, with: true) {
          group.addTask {
            try await Alarm.sleep(for: Self.tickInterval)
            return .tick
          }
        }
        switch try await group.next() {
        case .ended(let failure):
          running -= 1
          guard let failure else { break }
          allowed -= 1
          lastFailure = failure
          if let refusal = failure as? RangeSource.Refusal {
            allowed = min(allowed, running)
            source.pause.note(refusal)
          }
        case .tick, nil: isTicking = false
        }
      }
    }
    meter.withLock { $0.report(source.length, isFinal: true) }
  }

  /// Why the download fails, once no connection is left.
  private func failure(after last: any Error, pausedBy cause: RangeSource.Refusal?) -> any Error {
    if Task.isCancelled { return TransportError.cancelled }
    return (last as? TransportError)?.kind == .shutDown ? last : cause ?? last
  }

  /// What another connection could not do better is thrown.
  private func work(as reader: RangeTable.Reader, _ body: () async throws -> Void) async throws -> Event {
    defer { table.withLock { $0.release(reader) } }
    do {
      try await body()
      return .ended(failure: nil)
    } catch let error as TransportError where error.kind != .tooLarge && error.timeout != .total {
      return .ended(failure: error.underlyingError is RangePause.Withdrawal ? nil : error)
    } catch let refusal as RangeSource.Refusal {
      return .ended(failure: refusal)
    }
  }

  private func fetch(_ range: Range<Int64>, as reader: RangeTable.Reader) async throws {
    let start = Nanoseconds.now
    let (body, end) = try await source.open(range)
    table.withLock { $0.setupTime = .now - start }
    try await copy(body, range.lowerBound..<end, as: reader, after: [])
  }

  private func copy(
    _ body: BodyReader, _ range: Range<Int64>, as reader: RangeTable.Reader, after first: [UInt8]
  ) async throws {
    defer { body.close() }
    var (chunk, position) = (first, range.lowerBound)
    var writeBack = WriteBack(of: file, from: position)
    repeat {
      guard chunk.count <= range.upperBound - position else {
        throw TransportError.moreThanAnnounced(Int64(range.count))
      }
      var rest = chunk[...]
      while !rest.isEmpty {
        let wanted = min(rest.count, pace.map { max(1, $0.step / connections) } ?? .max)
        let areRangesGranted = !source.pause.isOn
        let claim = table.withLock {
          $0.claim(
            wanted, of: position..<range.upperBound, by: reader, areRangesGranted: areRangesGranted, now: .now
          )
        }
        guard let claim else { return }
        if !body.hasFailed { try await pace?.admit(claim.count) }
        if claim.isOwed {
          try file.write(rest.prefix(claim.count), at: position)
          noteWritten(by: reader)
        }
        (rest, position) = (rest.dropFirst(claim.count), position + Int64(claim.count))
      }
      writeBack.advance(to: position)
      if position < range.upperBound && table.withLock({ $0.isComplete }) { return }
    } while try await body.refill(&chunk)
    if position < range.upperBound {
      throw TransportError.bodyEnded(after: position - range.lowerBound, of: Int64(range.count))
    }
  }

  private func noteWritten(by reader: RangeTable.Reader) {
    table.withLock { table in
      table.noteWritten(by: reader, now: .now)
      journal?.noteWritten(table.written)
    }
    meter.withLock { $0.report(table.withLock { $0.writtenCount }) }
  }
}
