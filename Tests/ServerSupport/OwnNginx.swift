import Foundation
import TestSupport

/// An nginx process of a test's own, to freeze or to kill. It answers anything, and logs what it has acted on.
public final class OwnNginx: Sendable {
  public let url: URL
  private let folder: URL
  private let pid: pid_t

  public init() throws {
    url = try ScriptedServer.deadURL()
    folder = try Fixtures.newFolder()
    let configuration = """
      events {}
      http {
        include \(Fixtures.folder)/nginx-paths.conf;
        log_format target '$request_uri';
        server { listen 127.0.0.1:\(url.port!); access_log handled.log target; return 200 ok; }
      }
      """
    try configuration.bytes.write(to: folder / "nginx.conf")
    // It listens before it goes into the background, and writes its id after.
    pid = pid_t(
      try shell(
        "cd \(folder.path); PATH=$PATH:/usr/sbin nginx -p . -c nginx.conf -e error.log -g 'master_process off; pid pid;'; "
          + "for _ in $(seq 500); do [ -s pid ] && break; sleep 0.01; done; cat pid"
      ).text.trimmingCharacters(in: .newlines))!
  }

  deinit { if !isKilled.value { kill() } }

  private let isKilled = Shared(false)

  public var handled: [String] {
    (folder / "handled.log").contents?.text.split(separator: "\n").map(String.init) ?? []
  }

  public func freeze() { Glibc.kill(pid, SIGSTOP) }
  public func thaw() { Glibc.kill(pid, SIGCONT) }

  public func kill() {
    isKilled.value = true
    Glibc.kill(pid, SIGKILL)
  }
}
