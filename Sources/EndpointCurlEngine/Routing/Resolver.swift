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

  enum LookupFailure: Error {
    case noAnswer(reason: String, isDescriptorShortage: Bool)
    case noThread
  }

  struct Question: Hashable {
    let host: String
    let family: ConnectionOptions.Family
  }

  /// The most lookups at once that someone waits for.
  private static let maxAwaited: Int = 256
  /// A lookup cannot be stopped, so those whose callers have left run on beside them.
  private static let maxThreads: Int = 512
  private let ask: @Sendable (Question) -> Answer
  private let startThread: (@escaping @Sendable () -> Void) -> Bool
  /// Waiters by question. A question that is present has a thread or a place in the backlog.
  private var waiters: [Question: [ObjectIdentifier: any LookupWaiter]] = [:]
  private var running: Set<Question> = []
  private var abandonedCount: Int = 0
  /// It may hold questions that nobody asks any more.
  private var backlog: FIFO<Question> = FIFO()

  init(
    ask: @escaping @Sendable (Question) -> Answer = Resolver.askSystem,
    startThread: @escaping (@escaping @Sendable () -> Void) -> Bool = {
      WorkerThread.start(name: "endpoint.dns", $0)
    }
  ) {
    self.ask = ask
    self.startThread = startThread
  }

  private var awaitedCount: Int { running.count - abandonedCount }

  /// The answer never comes before this returns.
  func lookUp(_ question: Question, for waiter: any LookupWaiter, on loop: any LoopQueue) {
    if waiters[question] == nil {
      backlog.append(question)
    } else if waiters[question]?.isEmpty == true {
      abandonedCount -= 1
    }
    waiters[question, default: [:]][ObjectIdentifier(waiter)] = waiter
    startBacklog(on: loop)
  }

  func forget(_ waiter: any LookupWaiter, asking question: Question, on loop: any LoopQueue) {
    guard waiters[question]?.removeValue(forKey: ObjectIdentifier(waiter)) != nil,
      waiters[question]?.isEmpty == true
    else { return }
    if running.contains(question) { abandonedCount += 1 } else { waiters[question] = nil }
    if backlog.count > 2 * waiters.count { backlog.removeAll { waiters[$0] == nil } }
    startBacklog(on: loop)
  }

  private func startBacklog(on loop: any LoopQueue) {
    while awaitedCount < Self.maxAwaited, running.count < Self.maxThreads, let question = backlog.first {
      if waiters[question] != nil && !running.contains(question) {
        guard start(question, on: loop) else { return }
      }
      _ = backlog.popFirst()
    }
  }

  /// Returns false if there is no thread for it now, but one that is running will soon end.
  private func start(_ question: Question, on loop: any LoopQueue) -> Bool {
    let hasStarted = startThread { [ask] in
      let answer = ask(question)
      loop.run { self.finish(question, with: answer, on: loop) }
    }
    guard hasStarted || awaitedCount == 0 else { return false }
    running.insert(question)
    if !hasStarted { loop.run { self.finish(question, with: .failure(.noThread), on: loop) } }
    return true
  }

  private func finish(_ question: Question, with answer: Answer, on loop: any LoopQueue) {
    running.remove(question)
    let asked = waiters.removeValue(forKey: question) ?? [:]
    if asked.isEmpty { abandonedCount -= 1 }
    startBacklog(on: loop)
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
        .noAnswer(reason: String(cString: gai_strerror(code)), isDescriptorShortage: isShortage))
    }
    defer { freeaddrinfo(first) }
    let entries = sequence(first: first) { $0.pointee.ai_next }
    return .success(entries.compactMap { $0.pointee.ai_addr.flatMap { IPAddress($0) } })
  }
}
