import Endpoint
import ServerSupport
import TestSupport
import Testing

@testable import EndpointCore

extension StoredFormTests {
  @Test func pemCutAnywhereIsDamagedOrWholeBlocks() throws {
    let text = try Fixtures.tlsText("chain.pem").bytes
    let whole = try PEMBlock.parse(text, derLabel: "")
    #expect(Data(whole.flatMap(\.text)) == text && whole.count == 2)
    let boundary = whole[0].text.count
    let accepted = (0...text.count).filter { (try? PEMBlock.parse(text.prefix($0), derLabel: "")) != nil }
    #expect(accepted == [0, boundary - 1, boundary, text.count - 1, text.count])
  }
}
