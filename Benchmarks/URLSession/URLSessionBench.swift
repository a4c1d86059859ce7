import BenchHarness
import Foundation
import FoundationNetworking

@main
enum URLSessionBench {
  @concurrent static func run(_ job: Job) async throws {
    // On Linux it cannot trust a private authority.
    guard job.work == "get", job.url.scheme == "http" else { Job.decline() }
    let configuration = URLSessionConfiguration.ephemeral
    configuration.httpMaximumConnectionsPerHost = job.concurrency
    configuration.urlCache = nil
    configuration.httpCookieStorage = nil
    let session = URLSession(configuration: configuration)
    try await job.measure { _ in
      let (body, response) = try await session.data(from: job.url)
      job.check(status: (response as? HTTPURLResponse)?.statusCode ?? 0, length: body.count)
    }
  }

  static func main() async throws { try await run(Job()) }
}
