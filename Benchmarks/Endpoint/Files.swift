import BenchHarness
import Endpoint

/// Many downloads, and the least that does the same.
extension EndpointBench {
  func measureManyDownloads() async throws {
    try await job.measureOnce { number in
      let file = job.destination.appending(component: "\(number)", directoryHint: .notDirectory)
      guard job.work == "download-many" else { return try await save(to: file.path) }
      let response = try await controller.response(FileDownloadEndpoint(destination: file, pathPrefix: path))
      job.check(status: response.statusCode, length: Int(response.metrics.bytesReceived))
    }
  }

  /// A GET, a synced write and a synced rename.
  private func save(to destination: String) async throws {
    let body = try await controller.load(Endpoint<Data>(pathPrefix: path))
    job.check(status: 200, length: body.count)
    let file = try OpenFile(destination + ".part", flags: O_WRONLY | O_CREAT)
    try file.write(body, at: 0)
    try file.sync()
    try file.check(rename(destination + ".part", destination), "rename")
    try OpenFile(job.destination.path).sync()
  }
}
