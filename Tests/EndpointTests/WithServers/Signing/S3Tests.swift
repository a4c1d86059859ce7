import Endpoint
import EndpointSigning
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Against MinIO, which checks each signature.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct S3Tests {
  static let key = AWSCredentials(accessKeyID: "agent", secretAccessKey: "open/sesame+1\n")
  static let signer = AWSSigner(region: "us-east-1", credentials: key)

  let bucket = "\(RealServer.s3.url)/\(UUID().uuidString.lowercased())"
  let s3: EndpointClient

  init() async throws {
    s3 = try Self.client(bucket)
    // The store listens a moment before it is ready.
    try await eventually { [s3] in (try? await s3.put("") as Data) != nil }
  }

  static func client(_ base: String, _ signer: AWSSigner = signer) throws -> EndpointClient {
    try EndpointClient(
      baseURL: base, transport: CurlTransport().signing(origin: RealServer.s3.url, with: signer))
  }

  @Test func awkwardKeysAreStoredListedAndRead() async throws {
    var random = SeededRandom(seed: 16)
    let made = (0..<30).map {
      "r\($0)" + random.awkwardText().replacing("/", with: "-").replacing("\\", with: "-")
    }
    for key in ["a+b", "a b", "dir/ü 漢字/кот.txt", "100%", "a=b&c?d#e", "(*)!'~,;:@$"] + made {
      try await s3.put(
        "\(path: key)", body: .data(key.bytes), headers: ["x-amz-meta-note": "  two   blanks "])
      #expect(try await s3.get("\(key)") as Data == key.bytes)
    }
    let listing: String = try await s3.get("?list-type=2", query: ["prefix": "a+"])
    #expect(listing.contains("<Key>a+b</Key>"))
    #expect(!listing.contains("<Key>a b</Key>"))
    #expect(try await failure { try await s3.get("\("a/../b")") }.kind == .invalidRequest)
  }

  @Test func aMultipartUploadTakesBytesAFileAndAStream() async throws {
    let (parts, file) = (
      [5 << 20, 5 << 20, 1000].map { Data(repeating: UInt8($0 % 7), count: $0) },
      try Fixtures.newFolder() / "part"
    )
    try parts[1].write(to: file)
    let started: String = try await s3.post("big?uploads")
    let id = String(try #require(started.firstMatch(of: /<UploadId>(.*)<\/UploadId>/)).1)
    var list = ""
    for (index, body) in [RequestBody.data(parts[0]), .file(file), .stream(chunks([parts[2]]), length: 1000)]
      .enumerated()
    {
      let part: EndpointResponse<Data> = try await s3.put(
        "big", body: body, query: ["partNumber": "\(index + 1)", "uploadId": id])
      list += "<Part><PartNumber>\(index + 1)</PartNumber><ETag>\(part.headers["ETag"] ?? "")</ETag></Part>"
    }
    try await s3.post(
      "big", body: .data("<CompleteMultipartUpload>\(list)</CompleteMultipartUpload>".bytes),
      query: ["uploadId": id])
    #expect(try await s3.get("big") as Data == parts.reduce(Data(), +))
  }

  @Test func aKilledDownloadResumes() async throws {
    let (body, file) = (
      SeededRandom.bytes(1 << 20) + Data(count: 7 << 20), try Fixtures.newFolder() / "object"
    )
    try await s3.put("object", body: .data(body))
    await #expect(processExitsWith: .signal(SIGKILL)) { [bucket = bucket as String, file = file as URL] in
      let download = FileDownloadEndpoint(
        destination: file, pathPrefix: "object", download: DownloadOptions(maxBytesPerSecond: 1 << 20))
      Task { try await S3Tests.client(bucket).load(download) }
      try await eventually {
        let folder = file.deletingLastPathComponent()
        return folder.entries.contains {
          (folder / $0).contents?.prefix(500).text.contains(/"bytes":[1-9]\d{5}/) == true
        }
      }
      kill(getpid(), SIGKILL)
    }
    let response = try await s3.response(FileDownloadEndpoint(destination: file, pathPrefix: "object"))
    #expect(file.contents == body)
    #expect(response.metrics.bytesReceived < body.count)
  }

  @Test func aPresignedURLWorksWithoutAKeyAndOnlyAsSigned() async throws {
    let url = URL(string: bucket)! / "a+b ü"
    let upload = try await Self.signer.presignedURL(
      .put, url, validFor: .seconds(60), headers: ["Content-Type": "text/x"])
    try shell("curl -fsS -X PUT -H 'Content-Type: text/x' --data-binary hello '\(upload)'")
    let download = try await Self.signer.presignedURL(.get, url, validFor: .seconds(60))
    #expect(try await s3.load(raw(at: download)).text == "hello")
    #expect(
      try await failure(as: Rejected.self) { try await s3.load(raw(at: download, method: .delete)) }
        .statusCode == 403)
    for lifetime in [Duration.zero, .seconds(604_801), .seconds(Int64.max) * 4] {
      #expect(
        try await failure { try await Self.signer.presignedURL(.get, url, validFor: lifetime) }.kind
          == .invalidRequest)
    }
  }

  @Test func aRefusedKeyIsReplacedOnceForAll() async throws {
    let asked = Shared(0)
    let wrong = AWSCredentials(accessKeyID: "agent", secretAccessKey: "old")
    let api = try Self.client(
      bucket, AWSSigner(region: "us-east-1") { asked.increment() == 1 ? wrong : Self.key })
    try await concurrently(20) { try await api.put("\($0)", body: .data("x".bytes)) }
    #expect(asked.value == 2)
    let error = try await failure(as: Rejected.self) {
      try await Self.client(bucket, AWSSigner(region: "us-east-1", credentials: wrong)).get("0")
    }
    #expect(error.statusCode == 403)
  }

  @Test func aPresignedURLHoldsItsUserToEveryHeaderThatWasNamed() async throws {
    let url = try await Self.signer.presignedURL(
      .put, try #require(URL(string: bucket + "/sized")), validFor: .seconds(60),
      headers: ["Content-Length": "1000"])
    let refusal = try await failure(as: Rejected.self) {
      try await EndpointClient().put(RequestPath(url: "\(url)"), body: .data(Data(count: 1001)))
    }
    #expect(refusal.statusCode == 403)
    try await EndpointClient().put(RequestPath(url: "\(url)"), body: .data(Data(count: 1000)))
  }
}
