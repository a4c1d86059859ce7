import Foundation
import ServerSupport
import TestSupport

/// How often the servers acted on each POST, by the request's number.
struct PostLedger: Sendable {
  /// The start of the targets that nginx is to count.
  let nginxPrefix = "/echo/storm-\(UUID().uuidString)/"
  private let scripted: Shared<[UInt8]>
  private let answeredByNginx = Shared(0)

  init(count: Int) { scripted = Shared([UInt8](repeating: 0, count: count + 1)) }

  /// A scripted server calls this for each request that it reads. A POST's body ends in its number.
  func note(_ request: WireRequest) {
    guard request.method == "POST", let id = request.body.text.split(separator: "/").last.flatMap({ Int($0) })
    else { return }
    scripted.update { $0[id] += 1 }
  }

  func noteAnswerByNginx() { answeredByNginx.increment() }

  /// `uncounted` is how many more POSTs nginx answered than its log shows, which would make the log no proof.
  func audit() -> (seen: Int, repeated: Int, uncounted: Int) {
    let byNginx = Fixtures.timesHandled(prefix: nginxPrefix).values
    let counts = scripted.value.filter { $0 > 0 }.map(Int.init) + byNginx
    return (counts.count, counts.count { $0 > 1 }, max(0, answeredByNginx.value - byNginx.count))
  }
}
