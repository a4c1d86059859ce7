import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TLSFileSurveyTests {
  static func reader(of folder: URL, isSystem: Bool) -> TLSFileReader {
    TLSFileReader(
      source: .trust([isSystem ? .system : .directory(folder.path)], revocationList: nil),
      environment: ["SSL_CERT_DIR": folder.path])
  }

  /// The files are first left to grow old, as a survey of young ones is never relied on.
  @Test func everyKindOfChangeShows() async throws {
    let changes = [
      "cp certs/plain.pem certs/new.pem", "rm certs/plain.pem", "mv certs/plain.pem certs/.plain.pem",
      "echo >>certs/plain.pem", "echo >>target.pem", "rm target.pem", "cp target.pem missing.pem",
      "ln -sf ../old/plain.pem certs/link.pem", "cp -r old new; ln -sfn new certs", "rm certs",
    ]
    let folders = try changes.map { _ in try Fixtures.newFolder() }
    for folder in folders {
      try shell(
        """
        cd \(folder.path); mkdir old; ln -s old certs; cp \(Fixtures.tls("ca.pem")) target.pem; cp target.pem old/plain.pem
        ln -s ../target.pem old/link.pem; ln -s ../missing.pem old/dangling.pem
        """)
    }
    for (change, folder) in zip(changes, folders) {
      let readers = [true, false].map { Self.reader(of: folder / "certs", isSystem: $0) }
      try await eventually { try TLSFileSurvey(of: readers[0], after: nil).isSettled }
      let before = try readers.map { try TLSFileSurvey(of: $0, after: nil) }
      for (reader, survey) in zip(readers, before) {
        #expect(try TLSFileSurvey(of: reader, after: survey) == survey)
      }
      try shell("cd \(folder.path); \(change)")
      for (reader, survey) in zip(readers, before) {
        #expect(try TLSFileSurvey(of: reader, after: survey) != survey, "\(change)")
      }
    }
  }

  /// With no descriptor to spare, a folder cannot be listed.
  @Test func theSystemsFolderIsNotListedAgainAndAFailedListingIsNotTakenForAnEmptyOne() async {
    await #expect(processExitsWith: .success) {
      let folder = try Fixtures.newFolder()
      try Fixtures.tlsText("ca.pem").bytes.write(to: folder / "ca.pem")
      let reader = Self.reader(of: folder, isSystem: true)
      let survey = try TLSFileSurvey(of: reader, after: nil)
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 0)
      let again = try? TLSFileSurvey(of: reader, after: survey)
      let fresh = try? TLSFileSurvey(of: reader, after: nil)
      let reading = Result { () throws(TransportError) in try reader.read(replacing: nil) }
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 1024)
      #expect(again == survey)
      #expect(fresh == nil)
      let error = #expect(throws: TransportError.self) { try reading.get() }
      #expect(error?.kind == .resources)
    }
  }
}
