import EndpointCore
import Foundation
import Synchronization

/// Writes one response into the cache. A failure to do so never fails the load.
final class CacheFiller: Sendable {
  private let draft: Locked<(any EntryDraft)?>
  private let isWhole: Atomic<Bool> = Atomic(false)
  let fill: CacheFills.Fill
  private let place: CacheKey
  private let store: any CacheStore
  /// Whether the old entry has the same body, and so is still good if this fails.
  private let isRefresh: Bool
  private let report: @Sendable (any Error) async -> Void

  init(
    _ draft: any EntryDraft, fill: CacheFills.Fill, place: CacheKey, store: any CacheStore, isRefresh: Bool,
    report: @escaping @Sendable (any Error) async -> Void
  ) {
    self.draft = Locked(draft)
    self.fill = fill
    self.place = place
    self.store = store
    self.isRefresh = isRefresh
    self.report = report
  }

  var isWriting: Bool { draft.withLock { $0 != nil } }

  func append(_ bytes: Data) async {
    fill.noteProgress()
    do { try await draft.withLock { $0 }?.append(bytes) } catch { await giveUp(after: error) }
  }

  func noteEnd() { isWhole.store(true, ordering: .releasing) }

  /// An old entry that the server has replaced must not go on serving, even if the new one could not be written.
  @Sendable func hear(isAccepted: Bool) async {
    let written = draft.withLock { $0.take() }
    guard isAccepted else { return fill.end(.failed) }
    defer { fill.end(.answered) }
    guard !fill.isSuperseded else { return }
    fill.supersedeOlder()
    if isWhole.load(ordering: .acquiring), let written, await commit(written) { return }
    if !isRefresh || fill.isSpoiled { await store.remove(place) }
  }

  /// A body that has all been copied is kept for the verdict.
  func drop(_ ending: CacheFills.Ending) {
    guard !isWhole.load(ordering: .acquiring) else { return }
    _ = draft.withLock { $0.take() }
    fill.release(ending)
  }

  /// Returns whether the entry is in place and may stay.
  private func commit(_ written: any EntryDraft) async -> Bool {
    do {
      if !fill.isSpoiled { try await written.commit() }
      // The change may have come between the check and the commit.
      return !fill.isSpoiled
    } catch {
      await giveUp(after: error)
      return false
    }
  }

  private func giveUp(after error: any Error) async {
    drop(.answered)
    let failure = error as? TransportError
    let isLoadsOwn = failure?.timeout != nil || failure?.kind == .cancelled || failure?.kind == .shutDown
    if !(error is WritingRoom.Full) && !isLoadsOwn { await report(error) }
  }
}

/// Passes a body on, and copies it into the cache.
struct CopiedBody: BodySource {
  let reader: BodyReader
  let filler: CacheFiller
  let trailers: Locked<HeaderFields>?

  var ending: BodyEnding? {
    reader.ending?.map { metrics in
      var metrics = metrics
      metrics?.cache = .miss
      return metrics
    }
  }

  func abandon(with error: TransportError) {
    filler.drop(.abandoned)
    reader.close(with: error)
  }

  nonisolated(nonsending) func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    do {
      filler.fill.notePace { $0.isWaitingForServer = true }
      defer { filler.fill.notePace { $0.isWaitingForServer = false } }
      let hasMore = try await reader.refill(&chunk)
      if hasMore {
        if filler.isWriting { await filler.append(Data(chunk)) }
      } else if trailers?.withLock({ $0.isEmpty }) != false {
        filler.noteEnd()
      }
      return hasMore
    } catch {
      filler.drop(error.kind == .cancelled ? .abandoned : .failed)
      throw error
    }
  }
}

/// Where the body of a new entry comes from.
enum BodyOrigin {
  case stored(CacheEntry.Body)
  case whole(count: Int)
  /// The count is zero if it is unknown.
  case arriving(count: Int)

  var isStored: Bool { if case .stored = self { true } else { false } }

  var count: Int {
    switch self {
    case .stored(let body): body.count
    case .whole(let count), .arriving(let count): count
    }
  }

  /// A body that is at hand is written at once, and a stream that lasts must not keep it out.
  func share(of room: WritingRoom) -> WritingRoom.Share {
    if case .arriving = self {
      WritingRoom.Share(of: room)
    } else {
      WritingRoom.Share(of: WritingRoom(maxBytes: room.maxBytes))
    }
  }
}
