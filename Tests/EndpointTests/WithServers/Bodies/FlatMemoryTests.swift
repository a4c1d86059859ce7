import Endpoint
import EndpointChecksums
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct FlatMemoryTests {
  static let gibibyte = 1 << 30

  /// In a new process, whose allocator has no spare memory to hide growth in.
  @Test(arguments: ["down", "up", "streamed"], [false, true]) func aGibibyteRaisesThePeakByUnder32MB(
    way: String, isSecure: Bool
  ) async throws {
    let result = try await #require(processExitsWith: .success, observing: [\.standardOutputContent]) {
      [way = way as String, isSecure = isSecure as Bool] in
      let (path, file) = (try Fixtures.publish(Data()), try Fixtures.newFolder() / "file")
      truncate(Fixtures.served(path).path, Self.gibibyte)
      defer { _ = (unlink(file.path), unlink(Fixtures.served("dav/" + path).path)) }
      let controller = client(isSecure ? RealServer.secure.url : RealServer.plain.url, Fixtures.trusting)
      let growth = try await ThisProcess.peakGrowth {
        switch way {
        case "down":
          let ofZeros = "49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14"
          try await controller.load(
            FileDownloadEndpoint(destination: file, pathPrefix: path, verify: .sha256(ofZeros)))
        case "up":
          let response = try await controller.response(
            raw("dav/" + path, method: .put, upload: .file(Fixtures.served(path))))
          #expect(response.statusCode == 201 && response.metrics.bytesSent == Self.gibibyte)
        default:
          #expect(try await controller.stream(raw(path)).reduce(0) { $0 + $1.count } == Self.gibibyte)
        }
      }
      print(growth, terminator: "")
    }
    let growth = try #require(Int(Data(result.standardOutputContent).text))
    print("1 GiB \(way), \(isSecure ? "HTTP/2" : "plain"): peak memory grew by \(growth) MB")
    #expect(growth < 32 || ThisProcess.isSanitized)
  }
}
