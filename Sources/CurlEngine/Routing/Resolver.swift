import EndpointCore
import Foundation

/// Looks names up off the loop, once for all who ask at the same time.
///
/// Curl's own resolver starts a thread for each request, and makes the loop wait for one that hangs.
/// Curl still caches the answers, for a minute.
final class Resolver {
  typealias Answer = Result<[IPAddress], LookupFailure>

  struct LookupFailure: Error {
    let reason: String
    let isDescriptorShortage: Bool
  }

  private struct Question: Hashable {
    let host: String
    let family: ConnectionOptions.Family
  }

  private static let maxThreads: Int = 256
  /// Waiters by question. A question that is present has a thread or a place in the backlog.
  private var waiters: [Question: [ObjectIdentifier: Transfer]] = [:]
  private var backlog: Set<Question> = []
  private var threadCount: Int = 0

  func lookUp(_ host: String, family: ConnectionOptions.Family, for transfer: Transfer) {
    let question = Question(host: host, family: family)
    let isNew = waiters[question] == nil
    waiters[question, default: [:]][ObjectIdentifier(transfer)] = transfer
    guard isNew else { return }
    if threadCount < Self.maxThreads { start(question, on: transfer.loop) } else { backlog.insert(question) }
  }

  func forget(_ transfer: Transfer, host: String, family: ConnectionOptions.Family) {
    let question = Question(host: host, family: family)
    waiters[question]?[ObjectIdentifier(transfer)] = nil
    if waiters[question]?.isEmpty == true, backlog.remove(question) != nil { waiters[question] = nil }
  }

  private func start(_ question: Question, on loop: EventLoop) {
    threadCount += 1
    Thread.detachNewThread {
      let answer = Self.ask(question)
      loop.submit(.run { loop.resolver.finish(question, with: answer, on: loop) })
    }
  }

  private func finish(_ question: Question, with answer: Answer, on loop: EventLoop) {
    threadCount -= 1
    if let next = backlog.popFirst() { start(next, on: loop) }
    let asked = waiters.removeValue(forKey: question) ?? [:]
    for transfer in asked.values.sorted(by: { $0.clock.startTime < $1.clock.startTime }) {
      transfer.didResolve(answer)
    }
  }

  private static func ask(_ question: Question) -> Answer {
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
