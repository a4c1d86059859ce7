import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ManualTests {
  static let pages =
    ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "Examples/README.md"].map { Fixtures.repository / $0 }
    + (Fixtures.repository / "docs").entries.flatMap { part in
      let folder = Fixtures.repository / "docs" / part
      return folder.entries.filter { $0.hasSuffix(".md") }.map { folder / $0 }
    }

  @Test func theHowTosShowTheCodeThatIsTested() throws {
    let folder = Fixtures.repository / "Tests/HowToTests/Samples"
    try #require(!folder.entries.isEmpty)
    for name in folder.entries {
      let block = "```swift\n\(try #require((folder / name).contents?.text))```"
      #expect(Self.pages.contains { $0.contents?.text.contains(block) == true }, "\(name)")
    }
  }

  @Test func everyLinkLeadsSomewhere() throws {
    for page in Self.pages {
      for link in try #require(page.contents?.text).matches(of: /\]\((?!http)([^)#]*)#?([^)]*)\)/) {
        let file = link.1.isEmpty ? page : page.deletingLastPathComponent() / String(link.1)
        let anchors = file.contents?.text.split(separator: "\n").filter { $0.hasPrefix("#") }.map {
          $0.drop { $0 != " " }.dropFirst().lowercased().replacing(" ", with: "-").replacing(
            /[^\w-]/, with: "")
        }
        #expect(
          link.2.isEmpty ? anchors != nil : anchors?.contains(String(link.2)) == true,
          "\(page.lastPathComponent): \(link.0)")
      }
    }
  }
}
