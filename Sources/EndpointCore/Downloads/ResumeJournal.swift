import Foundation
import Synchronization

/// Keeps a partial file's record up to date, on a timer of its own, so that a stall loses nothing.
final class ResumeJournal: Sendable {
  private struct State {
    var record: ResumeRecord
    var recordFile: OpenFile?
    var alarm: Alarm?
    /// Linux reports a failed write-back once, so the download must hear of it from here.
    var syncFailure: SystemFailure?
  }

  private static let interval: Duration = .milliseconds(400)
  private let staged: StagedFile
  private let partial: OpenFile
  private let state: Locked<State>
  private let written: Locked<[Range<Int64>]>
  private let isCheckpointing: Atomic<Bool> = Atomic(false)

  /// Nil if there is no record that fits the file. A shortage throws, as it says nothing about the record.
  static func read(for staged: StagedFile) throws(SystemFailure) -> ResumeRecord? {
    guard let file = try OpenFile.own(staged.paths.record, creating: false),
      let data = try? file.readAll(limit: ResumeRecord.maxSize),
      let record = ResumeRecord(stored: data), let size = try staged.file?.status().st_size,
      record.extent <= size
    else { return nil }
    return record
  }

  init(_ record: ResumeRecord, of partial: OpenFile, for staged: StagedFile) {
    self.partial = partial
    self.staged = staged
    state = Locked(State(record: record))
    written = Locked(record.claimed)
    let alarm = Alarm(after: Self.interval, repeats: true) { [weak self] in
      guard let self, !isCheckpointing.exchange(true, ordering: .acquiring) else { return }
      WorkerExecutor.checkpoints.run {
        self.state.withLock { if $0.alarm != nil { self.checkpoint(&$0) } }
        self.isCheckpointing.store(false, ordering: .releasing)
      }
    }
    state.withLock { $0.alarm = alarm }
  }

  func noteWritten(_ ranges: [Range<Int64>]) { written.withLock { $0 = ranges } }

  /// Stops the timer. Returns whether the record claims any bytes.
  @discardableResult
  func stop(recordingProgress: Bool) throws(SystemFailure) -> Bool {
    let (failure, claimed) = state.withLock { state in
      state.alarm = nil
      if recordingProgress { checkpoint(&state) }
      return (state.syncFailure, state.record.bytes)
    }
    if let failure { throw failure }
    return claimed > 0
  }

  /// Syncs the bytes before claiming them, so that a power cut can only lose a claim.
  private func checkpoint(_ state: inout State) {
    var record = state.record
    record.claimed = written.withLock { $0 }
    guard record.bytes > 0, record != state.record, state.syncFailure == nil, staged.canBeResumed else {
      return
    }
    do {
      try partial.sync()
    } catch {
      state.syncFailure = error
      return
    }
    // A record that cannot be written costs the resume, not the download.
    let isNew = state.recordFile == nil
    guard
      let file = state.recordFile
        ?? (try? OpenFile.own(staged.paths.record, creating: true)),
      (try? file.write(record.stored, at: 0)) != nil
    else { return }
    try? file.sync()
    if isNew { staged.paths.syncFolder() }
    (state.record, state.recordFile) = (record, file)
  }
}
