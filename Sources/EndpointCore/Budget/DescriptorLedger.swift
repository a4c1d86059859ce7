/// Decides who may have descriptors next. It opens nothing, and reads no clock.
///
/// 1. All claims together stay within the capacity, first come first served.
/// 2. Open streams and transfers of files may last for hours, so together they get at most seven eighths of it,
///    and streams alone two thirds. Files leave an eighth for streams. One that waits for its share holds up no claim of another use.
package struct DescriptorLedger<Waiter> {
  package typealias Ticket = Int

  private struct Entry {
    let claim: DescriptorClaim
    let waiter: Waiter
    let since: Nanoseconds
  }

  package var capacity: Int
  package private(set) var heldCount: Int = 0
  private var streamWeight: Int = 0
  private var fileWeight: Int = 0
  private var entries: [Ticket: Entry] = [:]
  /// Tickets by use, oldest first. Those that were withdrawn are dropped on the way.
  private var lines: [FIFO<Ticket>] = DescriptorClaim.Use.allCases.map { _ in FIFO() }
  private var lastTicket: Ticket = 0
  /// What the waiting claims of brief use add up to.
  private var briefDemand: Int = 0

  package init(capacity: Int) { self.capacity = capacity }

  package var hasWaiters: Bool { !entries.isEmpty }

  /// How many descriptors the waiters lack, and since when the oldest of them has waited.
  package mutating func shortfall() -> (count: Int, since: Nanoseconds)? {
    guard let next = nextInTurn()?.entry else { return nil }
    return (max(briefDemand, next.claim.descriptors) + heldCount - capacity, next.since)
  }

  /// Returns false if the claim must wait.
  package mutating func take(_ claim: DescriptorClaim) -> Bool {
    guard head(of: claim.use) == nil, hasShare(for: claim),
      claim.descriptors == 0 || (fits(claim) && nextInTurn() == nil)
    else { return false }
    add(claim, sign: 1)
    return true
  }

  /// Counts descriptors that cannot wait. Others then wait until they are paid back.
  package mutating func overdraw(_ count: Int) { heldCount += count }

  package mutating func release(_ claim: DescriptorClaim) { add(claim, sign: -1) }

  package mutating func enqueue(_ claim: DescriptorClaim, for waiter: Waiter, at now: Nanoseconds) -> Ticket {
    lastTicket += 1
    entries[lastTicket] = Entry(claim: claim, waiter: waiter, since: now)
    lines[claim.use.rawValue].append(lastTicket)
    if claim.use == .brief { briefDemand += claim.descriptors }
    return lastTicket
  }

  package mutating func withdraw(_ ticket: Ticket) -> Waiter? {
    guard let entry = entries.removeValue(forKey: ticket) else { return nil }
    if entry.claim.use == .brief { briefDemand -= entry.claim.descriptors }
    if entries.isEmpty { entries = [:] }
    let line = entry.claim.use.rawValue
    if lines[line].count > 2 * entries.count { lines[line].removeAll { [entries] in entries[$0] == nil } }
    return entry.waiter
  }

  /// The next waiter whose claim now holds.
  package mutating func grant() -> (waiter: Waiter, claim: DescriptorClaim)? {
    // A stream's claim is only for its share, so it never waits for descriptors.
    let stream = head(of: .stream).flatMap { hasShare(for: $0.entry.claim) ? $0 : nil }
    guard let (ticket, entry) = stream ?? nextInTurn(), fits(entry.claim), let waiter = withdraw(ticket)
    else { return nil }
    add(entry.claim, sign: 1)
    return (waiter, entry.claim)
  }

  /// The oldest claim that lacks nothing but descriptors.
  private mutating func nextInTurn() -> (ticket: Ticket, entry: Entry)? {
    guard hasWaiters else { return nil }
    let heads = [head(of: .brief), head(of: .file)].compactMap { $0 }
    return heads.filter { hasShare(for: $0.entry.claim) }.min { $0.ticket < $1.ticket }
  }

  private mutating func head(of use: DescriptorClaim.Use) -> (ticket: Ticket, entry: Entry)? {
    while let ticket = lines[use.rawValue].first {
      if let entry = entries[ticket] { return (ticket, entry) }
      _ = lines[use.rawValue].popFirst()
    }
    return nil
  }

  private func fits(_ claim: DescriptorClaim) -> Bool {
    claim.descriptors == 0 || heldCount + claim.descriptors <= capacity
  }

  /// The first of each use always has a share, however small the capacity.
  private func hasShare(for claim: DescriptorClaim) -> Bool {
    let isWithinLasting = streamWeight + fileWeight + claim.weight <= capacity - capacity / 8
    switch claim.use {
    case .brief: return true
    case .file:
      return fileWeight == 0 || (isWithinLasting && fileWeight + claim.weight <= capacity - capacity / 4)
    case .stream:
      return streamWeight == 0 || (isWithinLasting && streamWeight + claim.weight <= capacity / 3 * 2)
    }
  }

  private mutating func add(_ claim: DescriptorClaim, sign: Int) {
    heldCount += sign * claim.descriptors
    if claim.use == .stream { streamWeight += sign * claim.weight }
    if claim.use == .file { fileWeight += sign * claim.weight }
  }
}
