import Endpoint
import ServerSupport
import TestSupport
import Testing

@testable import EndpointCore

extension DownloadIdentityTests {
  /// Never change this text: it is what both releases wrote.
  @Test(arguments: [("Accept", 304), ("Authorization", 304), ("X-Tenant", 200)])
  func soDoesItsAttribute(header: String, status: Int) async throws {
    let tag =
      #"{"version":1,"resource":"e7b1110f3d1069f5","query":"dd120c4f3179a464","size":3,"modified":9,"etag":"\"v1\""}"#
    try "old".bytes.write(to: file)
    try shell(
      "touch -d @9 \(file.path); /usr/bin/python3 -c 'import os, sys; os.setxattr(sys.argv[1], \"user.endpoint.source\", input().encode())' \(file.path)",
      input: tag.bytes)
    #expect(try await fetchReport([header: "a"], DownloadOptions(onlyIfChanged: true)) == status)
  }
}
