import Endpoint
import TestSupport
import TestTraits
import Testing

/// The example daemon, as a process.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct MirrorTests {
  func run(_ variables: String) throws -> String {
    let products = try FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/exe")
    return try shell("\(variables) \"$(dirname \(products))/endpoint-mirror\" || echo \"exit $?\"").text
  }

  @Test func aRestartA429AndATokenExpiryStillGiveACompleteMirror() async throws {
    let names = ["a.bin", "b c.bin", "d%2F.bin", "é.bin", "last"]
    let bodies = Dictionary(
      uniqueKeysWithValues: names.enumerated().map { ($1, SeededRandom.bytes(200_000, seed: UInt64($0))) })
    let entries = try names.map {
      #"{"name":"\#($0)","sha256":"\#(try shell("sha256sum", input: bodies[$0]!).text.prefix(64))"}"#
    }
    let (issued, faults, current) = (
      Shared(0), Shared<Set<String>>(["restart", "429", "expiry"]), Shared<ScriptedServer?>(nil)
    )
    let script: @Sendable (WireRequest, Peer) -> Void = { request, peer in
      func strikes(_ fault: String) -> Bool { faults.update { $0.remove(fault) != nil } }
      if request.target == "/token" {
        return peer.respond(json: #"{"access_token":"t\#(issued.increment())"}"#)
      }
      if request.target == "/files/last", strikes("expiry") { issued.increment() }
      guard request.headers["Authorization"] == "Bearer t\(issued.value)" else { return peer.respond(401) }
      if let page = request.query("page").flatMap({ Int($0) }) {
        if page == 2, strikes("429") { return peer.respond(429, ["Retry-After": "1"]) }
        return peer.respond(json: "[\(entries.dropFirst(2 * page - 2).prefix(2).joined(separator: ","))]")
      }
      let body = bodies[String(request.target.dropFirst(7)).removingPercentEncoding ?? ""] ?? Data()
      if request.headers["Range"] == "bytes=70000-" {
        return peer.respond(
          206, ["ETag": "\"1\"", "Content-Range": "bytes 70000-199999/200000"], body: body.dropFirst(70000))
      }
      guard request.target.contains("b%20c"), strikes("restart") else {
        return peer.respond(200, ["ETag": "\"1\""], body: body)
      }
      peer.writeHead(200, ["ETag": "\"1\""], length: body.count)
      peer.write(body.prefix(70000))
      current.update { $0.take() }?.stop()
    }
    current.value = try ScriptedServer(script)
    let (url, folder) = (try #require(current.value?.url), try Fixtures.newFolder())
    let restart = Task {
      try await eventually { current.value == nil }
      try await pause(0.4)
      return try ScriptedServer(port: url.port!, script)
    }
    let output = try await WorkerExecutor.disk.perform {
      try run(
        "MIRROR_SERVER=\(url) MIRROR_FOLDER=\(folder.path) MIRROR_CLIENT_ID=m MIRROR_CLIENT_SECRET=hush")
    }
    #expect(try await !restart.value.requests.isEmpty && faults.value.isEmpty)
    #expect(folder.entries == names.sorted() && names.allSatisfy { (folder / $0).contents == bodies[$0] })
    #expect(
      ["the mirror is complete", "resuming at byte 70000", ": 429", ": 401", "(attempt 2)"].filter {
        !output.contains($0)
      } == [], "\(output)")
    #expect(!output.contains("exit") && !output.contains("event:") && !output.contains("hush"))
  }

  @Test func aNameCannotLeaveTheFolder() throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        json: request.target == "/token"
          ? #"{"access_token":"t"}"#
          : request.query("page") == "1" ? #"[{"name":"../out","sha256":""}]"# : "[]")
    }
    let folder = try Fixtures.newFolder()
    let output = try run(
      "MIRROR_SERVER=\(server.url) MIRROR_FOLDER=\(folder.path)/in MIRROR_CLIENT_ID=m MIRROR_CLIENT_SECRET=s")
    #expect(
      output.contains("not a plain file name") && output.hasSuffix("exit 1\n") && folder.entries.isEmpty)
    #expect(
      try run("MIRROR_SERVER= MIRROR_TOKEN_FILE=t")
        == "endpoint-mirror: MIRROR_SERVER: it is not set\nexit 2\n")
  }

  @Test func theShortNamesStillSetTheirOptions() throws {
    let output = try run(
      "MIRROR_SERVER=https://localhost MIRROR_TOKEN_FILE=t MIRROR_VERBOSE=1 MIRROR_CA=/no/ca MIRROR_CERT=/no/cert MIRROR_KEY=/no/key MIRROR_TIMEOUT=0.3 MIRROR_INTERVAL=2"
    )
    for part in [
      "timeouts.firstByte = 300ms", "timeouts.idle = 300ms", "cannot open /no/ca", "cannot open /no/cert",
      "cannot open /no/key", "exit 2",
    ] {
      #expect(output.contains(part), "\(output)")
    }
  }
}
