import EndpointCore
import Foundation

/// What the resolver needs of a transfer.
protocol LookupWaiter: AnyObject {
  /// Waiters get an answer in this order.
  var startTime: Nanoseconds { get }
  func didResolve(_ answer: Resolver.Answer)
}

/// Looks names up off the loop, once for all who ask at the same time.
///
/// Curl's own resolver starts a thread for each request, and makes the loop wait for one that hangs.
/// Curl still caches the answers, for a minute. Unchecked because the loop's queue guards it.
final class Resolver: @unchecked Sendable {
  typealias Answer = Result<[IPAddress], LookupFailure>

  struct LookupFailure: Error {
    let reason: String
    let isDescriptorShortage: Bool
  }

  struct Question: Hashable {
    let host: String
    let family: ConnectionOptions.Family
  }

  private static let maxThreads: Int = 256
  /// Waiters by question. A question that is present has a thread or a place in the backlog.
  private var waiters: [Question: [ObjectIdentifier: any LookupWaiter]] = [:]
  private var backlog: Set<Question> = []
  private var threadCount: Int = 0

  private let ask: @Sendable (Question) -> Answer

  init(ask: @escaping @Sendable (Question) -> Answer = Resolver.askSystem) { self.ask = ask }

  func lookUp(_ question: Question, for waiter: any LookupWaiter, on loop: any LoopQueue) {
    let isNew = waiters[question] == nil
    waiters[question, default: [:]][ObjectIdentifier(waiter)] = waiter
    guard isNew else { return }
    if threadCount < Self.maxThreads { start(question, on: loop) } else { backlog.insert(question) }
  }

  func forget(_ waiter: any LookupWaiter, asking question: Question, on loop: any LoopQueue) {
    waiters[question]?[ObjectIdentifier(waiter)] = nil
    if waiters[question]?.isEmpty == true, backlog.remove(question) != nil { waiters[question] = nil }
  }

  private func start(_ question: Question, on loop: any LoopQueue) {
    threadCount += 1
    Thread.detachNewThread { [ask] in
      let answer = ask(question)
      loop.run { self.finish(question, with: answer, on: loop) }
    }
  }

  private func finish(_ question: Question, with answer: Answer, on loop: any LoopQueue) {
    threadCount -= 1
    if let next = backlog.popFirst() { start(next, on: loop) }
    let asked = waiters.removeValue(forKey: question) ?? [:]
    for waiter in asked.values.sorted(by: { $0.startTime < $1.startTime }) { waiter.didResolve(answer) }
  }

  @Sendable static func askSystem(_ question: Question) -> Answer {
    var hints = addrinfo()
    hints.ai_family = question.family == .ipv4 ? AF_INET : question.family == .ipv6 ? AF_INET6 : AF_UNSPEC
    hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
    var list: UnsafeMutablePointer<addrinfo>?
    errno = 0
    let code = getaddrinfo(question.host, nil, &hints, &list)
    let isShortage = errno == EMFILE || errno == ENFILE
    guard code == 0, let first = list else {
      return .failure(
        LookupFailure(reason: String(cString: gai_strerror(code)), isDescriptorShortage: isShortage))
    }
    defer { freeaddrinfo(first) }
    let entries = sequence(first: first) { $0.pointee.ai_next }
    return .success(entries.compactMap { $0.pointee.ai_addr.flatMap { IPAddress($0) } })
  }
}
