import EndpointCurlEngine
import Foundation
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct UnreadResponseTests {
  @Test(arguments: [false, true]) func everyPrefixGivesAPrefixOfTheBodyAndOnlyTheEndIsWhole(isChunked: Bool) {
    var random = SeededRandom(seed: 3)
    for _ in 0..<20 {
      let pieces = (0..<random.int(1..<4)).map { _ in Array((random.awkwardText() + "\r\n0\r\n").utf8) }
      let body = pieces.flatMap { $0 }
      let framing = isChunked ? "transfer-encoding: Chunked" : "Content-Length: \(body.count)"
      let head = Array("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 413 No\r\n\(framing)\r\n\r\n".utf8)
      let chunks = pieces.flatMap { piece -> [UInt8] in
        Array("\(String(piece.count, radix: 16));a\r\n".utf8) + piece + [13, 10]
      }
      let wire = head + (isChunked ? chunks + "0\r\n".utf8 : body)
      for length in 0...wire.count {
        let response = UnreadResponse(Array(wire.prefix(length)))
        #expect((response != nil) == (length >= head.count))
        #expect(body.starts(with: response?.body ?? []))
        #expect((response?.isWhole == true) == (length == wire.count))
      }
      #expect(UnreadResponse(wire + "\r\nmore".utf8)?.body == body)
    }
  }
}
