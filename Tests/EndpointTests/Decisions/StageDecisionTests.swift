import EndpointPolicies
import Foundation
import TestSupport
import TestTraits
import Testing

@testable import EndpointCore

/// The stages' pure decisions, each alone. The other suites try them again over a socket.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StageDecisionTests {
  let post = TransportRequest(
    method: .post, url: try! RequestURL("https://a.test/x/y"),
    headers: ["X-Key": "k", "Accept": "a/b", "ETag": "e"], body: .data("b".bytes, contentType: "c/d"))

  func next(_ status: Int, _ location: String, _ options: TransferOptions = .init(), followed: Int = 0) throws
    -> TransportRequest?
  {
    try RedirectRule(options).next(
      after: post, status: status, headers: ["Location": location], followed: followed)
  }

  @Test func aRedirectIsFollowedChangedOrRefused() throws {
    #expect(try next(307, "z")?.url.absoluteString == "https://a.test/x/z")
    #expect(try next(307, "z")?.headers == post.headers)
    #expect(try next(303, "z")?.headers.map(\.name) == ["X-Key", "Accept", "ETag"])
    #expect(try next(304, "z") == nil)
    #expect(try next(302, "") == nil)
    #expect(try next(302, "z", .init(followsRedirects: false)) == nil)
    #expect(throws: TransportError.self) { try next(302, "z", followed: 10) }
    #expect(throws: TransportError.self) { try next(302, "http://a.test/") }
  }

  @Test func whatMayBeLoggedNeedNotCrossOrigins() {
    var request = post
    OriginCrossing.strip(&request)
    #expect(request.headers.map(\.name) == ["Accept", "Content-Type"])
    #expect(request.options.tls.identity == .anonymous)
    #expect(post.headers.description.contains("ETag: e"))
  }

  @Test func aBodysPlanFollowsItsStatusAndOptions() {
    func plan(_ status: Int, _ options: TransferOptions = .init()) -> BodyPlan {
      BodyRules(options).plan(for: post, status: status, headers: ["Location": "/"])
    }
    #expect([200, 302, 500].map { plan($0).limit } == [64 << 20, 64 << 10, 1 << 20])
    #expect([200, 302, 500].map { plan($0).isDispensable } == [false, true, true])
    #expect(plan(200, .init(maxBodyBytes: 9, truncateBodyAt: 9)).truncates)
    #expect(!plan(200, .init(maxBodyBytes: 9, truncateBodyAt: 10)).truncates)
    #expect(plan(200, .init(maxBodyBytes: .max)).beforeDecoding.limit == .max)
  }

  @Test func totalCountsFromTheLoadUntilADecoratorChangesIt() {
    var clock = LoadClock()
    clock.startLoad(at: 5, watchedBy: nil)
    #expect(clock.expiry(total: 10) == 15)
    #expect(clock.expiry(total: .max) == .max)
    clock.publishDeadline(total: .second)
    clock.noteNewTotal(.seconds(1))
    #expect(!clock.isRunning)
    #expect(clock.deadline == nil)
    clock.setDeadline(.now + .seconds(100))
    #expect(clock.expiry(total: 10) > .now + 50 * .second)
  }

  @Test func aRetryWaitsLongerEachTimeAndOnlyWhenItIsSafe() {
    func delay(
      attempt: Int = 1, isSafe: Bool = true, wasSent: Bool = true, timeLeft: Duration = .seconds(100)
    ) -> Duration? {
      try? RetryPolicy(maxAttempts: 9, initialDelay: .seconds(1), maxDelay: .seconds(5)).delay(
        after: .failure(TransportError(kind: .notResponding, requestWasSent: wasSent)), attempt: attempt,
        isSafe: isSafe, timeLeft: timeLeft, jitter: 0, now: Date())
    }
    #expect(
      [1, 2, 3, 4, 9].map { delay(attempt: $0) } == [.seconds(1), .seconds(2), .seconds(4), .seconds(5), nil])
    #expect(delay(isSafe: false) == nil)
    #expect(delay(isSafe: false, wasSent: false) == .seconds(1))
    #expect(delay(timeLeft: .seconds(1)) == nil)
  }

  @Test func onlyTheRestOfTheSameVersionIsAppended() async throws {
    let source = try await DownloadSource("https://a.test/file")
    var record = try #require(
      ResumeRecord(
        TransportResponse(statusCode: 200, headers: ["ETag": "\"1\"", "Content-Length": "10"]), from: source))
    record.bytes = 4
    let plan = try #require(ResumePlan(record, for: source))
    func judge(_ status: Int, _ range: String = "", etag: String = "\"1\"") -> ResumePlan.Verdict {
      plan.judge(
        TransportResponse(statusCode: status, headers: ["ETag": etag, "Content-Range": range]), from: source)
    }
    #expect(judge(206, "bytes 4-9/10") == .append(length: 10))
    #expect(judge(206, "bytes 4-9/10", etag: "\"2\"") == .refetch)
    #expect(
      [judge(206, "bytes 3-9/10"), judge(206, "bytes 4-8/10"), judge(416)] == [.refetch, .refetch, .refetch])
    #expect([judge(200), judge(503)] == [.replace, .other])
    #expect(ResumePlan(record, for: try await DownloadSource("https://a.test/other")) == nil)
  }
}
