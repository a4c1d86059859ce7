import Foundation
import TestSupport

/// Inside the tests' private namespace: a link to a second namespace, "far", and a DNS stub on loopback.
///
/// This side is 10.77.0.1, and the far side 10.77.0.2 and 10.77.0.3. There is no default route.
public struct TestNetwork: Sendable {
  private static let asked = Shared<[String]>()
  /// The last bytes of the addresses that pods.test has.
  public static let pods = Shared<[UInt8]>()
  private static let stub: Void = Thread.detachNewThread(answerQuestions)

  /// The names that the stub was asked for.
  public var questions: [String] { Self.asked.value }

  public init() throws {
    let own = try FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/ns/net")
    guard let outer = ProcessInfo.processInfo.environment["ENDPOINT_TEST_OUTER_NETWORK"], outer != own else {
      throw TestFailure(
        "These tests rewire the network. Run them with scripts/test, which gives them their own.")
    }
    try shell(
      """
      if [ ! -e /run/endpoint-resolv.conf ]; then
        printf 'nameserver 127.0.0.1\\noptions timeout:30 attempts:2\\n' >\(Fixtures.folder)/resolv.conf
        echo 'hosts: files dns' >\(Fixtures.folder)/nsswitch.conf
        mount -t tmpfs none /run
        touch /run/endpoint-resolv.conf
        target=$(readlink -m /etc/resolv.conf)
        [ -e "$target" ] || { mkdir -p "${target%/*}"; touch "$target"; }
        mount --bind \(Fixtures.folder)/resolv.conf /etc/resolv.conf
        mount --bind \(Fixtures.folder)/nsswitch.conf /etc/nsswitch.conf
        ip link set lo up
      fi
      ip link del here || true
      ip netns del far || true
      ip netns add far
      ip link add here type veth peer name there netns far
      ip addr add 10.77.0.1/24 dev here
      ip -n far addr add 10.77.0.2/24 dev there
      ip -n far addr add 10.77.0.3/24 dev there
      ip link set here up
      ip -n far link set there up
      for try in $(seq 200); do ip link show here | grep -q 'state UP' && break; sleep 0.01; done
      """)
    _ = Self.stub
    Self.asked.value = []
  }

  public func unplug() throws { try shell("ip link del here") }

  public func dropPackets(to address: String) throws {
    let rules = "table ip t { chain c { type filter hook input priority 0; ip daddr \(address) drop; }; }"
    try shell("ip netns exec far nft -f -", input: rules.bytes)
  }

  /// A socket belongs to the namespace of the thread that made it.
  public func farServer(
    address: String = "10.77.0.2", _ script: @escaping @Sendable (WireRequest, Peer) -> Void
  ) throws -> ScriptedServer {
    let (result, done) = (Shared<Result<ScriptedServer, any Error>?>(nil), DispatchSemaphore(value: 0))
    Thread.detachNewThread {
      typealias SetNamespace = @convention(c) (Int32, Int32) -> Int32
      let namespace = open("/run/netns/far", O_RDONLY | O_CLOEXEC)
      _ = unsafeBitCast(dlsym(dlopen(nil, RTLD_NOW), "setns"), to: SetNamespace.self)(namespace, 0)
      close(namespace)
      result.value = Result { try ScriptedServer(address: address, script) }
      done.signal()
    }
    done.wait()
    return try result.update { $0.take() }!.get()
  }

  private static func answerQuestions() {
    let socket = socket(AF_INET, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
    withSocketAddress("127.0.0.1", port: 53) { precondition(bind(socket, $0, $1) == 0) }
    while true {
      var (query, sender, size) = (
        [UInt8](repeating: 0, count: 512), sockaddr(), socklen_t(MemoryLayout<sockaddr>.size)
      )
      guard recvfrom(socket, &query, 512, 0, &sender, &size) > 12, let reply = reply(to: query) else {
        continue
      }
      sendto(socket, reply, reply.count, 0, &sender, size)
    }
  }

  private static func reply(to query: [UInt8]) -> [UInt8]? {
    var (labels, end) = ([String](), 12)
    while query[end] != 0 {
      labels.append(Data(query[(end + 1)...(end + Int(query[end]))]).text)
      end += Int(query[end]) + 1
    }
    let (name, type) = (labels.joined(separator: "."), query[end + 2])
    asked.append(name)
    if labels.first == "silent" { return nil }
    if name == "slow.test" { usleep(300_000) }
    let far: [UInt8] = [10, 77, 0, 2]
    let known: [String: [[UInt8]]] = [
      "six.test": [11, 12, 13, 14, 15, 200].map { [10, 77, 0, $0] }, "local.test": [[127, 0, 0, 1]],
      "far.test": [far], "slow.test": [far],
      "pair.test": [far, [10, 77, 0, 3]], "pods.test": pods.value.map { [10, 77, 0, $0] },
      "dual.test": [far, [0xFD, 0x78] + repeatElement(1, count: 14)],
    ]
    let records = (known[name] ?? []).filter { $0.count == (type == 1 ? 4 : 16) }
    let code: UInt8 = name == "servfail.test" ? 2 : known[name] == nil ? 3 : 0
    let head: [UInt8] = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, UInt8(records.count), 0, 0, 0, 0]
    let answers = records.flatMap { record -> [UInt8] in
      [0xC0, 12, 0, type, 0, 1, 0, 0, 0, 0, 0, UInt8(record.count)] + record
    }
    return head + Array(query[12..<(end + 5)]) + answers
  }
}
