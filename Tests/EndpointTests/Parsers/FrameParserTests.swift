import Foundation
import FuzzTargets
import TestSupport
import TestTraits
import Testing

@testable import EndpointCore
@testable import EndpointWebSocket

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct FrameParserTests {
  typealias Message = WebSocketConnection.Message

  func split(_ data: Data, _ random: inout SeededRandom) -> [Data] {
    var (rest, pieces) = (data[...], [Data]())
    while !rest.isEmpty {
      pieces.append(Data(rest.prefix(random.pick([1, 2, 3, 50, 5000, 100_000]))))
      rest = rest.dropFirst(pieces[pieces.count - 1].count)
    }
    return pieces
  }

  @Test func anyFragmentsInAnyPiecesGiveTheSameMessages() throws {
    var random = SeededRandom(seed: 15)
    let terms = try #require(CompressionTerms(answer: "permessage-deflate"))
    for round in 0..<150 {
      var (wire, messages, pings) = (Data(), [Message](), [FrameParser.Event]())
      for _ in 0..<random.int(1..<5) {
        let isText = random.pick([true, false])
        let size = random.pick([0, 1, 125, 126, 127, 65535, 65536])
        let payload =
          isText ? random.awkwardText(0..<400).bytes : SeededRandom.bytes(size, seed: UInt64(round))
        messages.append(isText ? .text(payload.text) : .binary(payload))
        var message = WireMessage(isText: isText, payload: payload)
        if random.pick([true, false]) { message = MessageDeflater.compress(message, by: terms) }
        let fragments =
          random.pick([true, false]) ? [message.payload] : split(message.payload, &random) + [Data()]
        for (index, fragment) in fragments.enumerated() {
          wire += ServerFrame.make(
            index > 0 ? .continuation : isText ? .text : .binary, fragment,
            isFinal: index == fragments.count - 1,
            reserved: index == 0 && message.isCompressed ? 4 : 0)
          guard random.int(0..<4) == 0 else { continue }
          let payload = SeededRandom.bytes(random.int(0..<126))
          wire += ServerFrame.make(.ping, payload)
          pings.append(.ping(payload))
        }
      }
      let parsed = ParsedFrames(split(wire, &random))
      #expect(
        parsed.messages == messages && parsed.controls == pings && parsed.fault == nil, "round \(round)")
    }
  }

  static let faults: [(String, Data, Int)] = [
    ("an unknown opcode", ServerFrame.make(.unknown), 1002),
    ("a reserved bit", ServerFrame.make(.text, reserved: 2), 1002),
    ("a compressed ping", ServerFrame.make(.ping, reserved: 4), 1002),
    (
      "a compressed continuation",
      ServerFrame.make(.text, isFinal: false) + ServerFrame.make(.continuation, reserved: 4), 1002
    ),
    ("a mask", Data([0x81, 0x80]), 1002),
    ("a long ping", Data([0x89, 126]), 1002),
    ("a fragmented ping", ServerFrame.make(.ping, isFinal: false), 1002),
    ("a stray continuation", ServerFrame.make(.continuation), 1002),
    ("a message in a message", ServerFrame.make(.text, isFinal: false) + ServerFrame.text("a"), 1002),
    ("a negative length", Data([0x82, 127, 0x80]), 1002),
    ("half a close code", ServerFrame.make(.close, Data([3])), 1002),
    ("a reserved close code", ServerFrame.close(1006), 1002),
    ("a close reason that is no text", ServerFrame.make(.close, Data([3, 232, 0xFF])), 1007),
    ("a surrogate, before its frame ends", Data([0x81, 100, 0xED, 0xA0]), 1007),
    ("text that ends within a character", ServerFrame.make(.text, Data([0xC3])), 1007),
    ("damaged deflate", ServerFrame.make(.binary, Data([0xFF, 0xFF]), reserved: 4), 1007),
    ("deflate that is cut", ServerFrame.make(.binary, Data([0, 100, 0, 155, 255, 1]), reserved: 4), 1007),
    ("a claimed length", Data([0x82, 127, 0x7F] + repeatElement(0xFF, count: 7)), 1009),
    (
      "fragments that add up",
      ServerFrame.make(.binary, Data(count: 1000), isFinal: false) + Data([0x80, 1]), 1009
    ),
  ]

  @Test(arguments: faults) func aFaultHasItsCloseCode(name: String, bytes: Data, code: Int) {
    let parsed = ParsedFrames([ServerFrame.text("before") + bytes], limit: 1000)
    #expect(parsed.fault == code && parsed.messages == [.text("before")])
  }

  @Test func theLimitCountsInflatedBytes() throws {
    let terms = try #require(CompressionTerms(answer: "permessage-deflate"))
    func fault(_ count: Int) -> Int? {
      let packed = MessageDeflater.compress(
        WireMessage(isText: false, payload: Data(count: count)), by: terms)
      return ParsedFrames([ServerFrame.make(.binary, packed.payload, reserved: 4)], limit: 200_000).fault
    }
    #expect(fault(200_000) == nil && fault(200_001) == 1009)
    #expect(ParsedFrames([ServerFrame.make(.text, reserved: 4)], allowsCompression: false).fault == 1002)
    #expect(
      ParsedFrames([ServerFrame.make(.text, Data([0]), reserved: 4)], limit: .max).messages == [.text("")])
  }

  /// The examples of RFC 7692 §7.2.3.
  @Test func eachWayToCompressIsRead() {
    let hello: [UInt8] = [0xF2, 0x48, 0xCD, 0xC9, 0xC9, 0x07, 0x00]
    let payloads: [[UInt8]] = [
      hello, [0xF2, 0x00, 0x11, 0x00, 0x00], [0x00, 0x05, 0x00, 0xFA, 0xFF] + "Hello".utf8 + [0],
      [0xF3] + hello.dropFirst() + [0], [0xF2, 0x00, 0x11, 0x00, 0x00], [0xF3] + hello.dropFirst(),
      [0xF2, 0x48, 0x05, 0x00, 0x00, 0x00, 0xFF, 0xFF, 0xCA, 0xC9, 0xC9, 0x07, 0x00],
    ]
    let parsed = ParsedFrames(payloads.map { ServerFrame.make(.text, Data($0), reserved: 4) })
    #expect(parsed.messages == payloads.map { _ in .text("Hello") } && parsed.fault == nil)
  }

  @Test func textIsJudgedAsTheStandardLibraryJudgesIt() {
    var random = SeededRandom(seed: 3)
    let bytes: [UInt8] = [
      0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5,
    ]
    for _ in 0..<20_000 {
      let text =
        Array(repeating: 0x61, count: random.int(0..<10))
        + (0..<random.int(0..<5)).map { _ in random.pick(bytes) }
      let isValid = ParsedFrames(split(Data([0x81, UInt8(text.count)] + text), &random)).fault == nil
      #expect(isValid == (String(validating: text, as: UTF8.self) != nil), "\(text)")
    }
  }

  @Test func theExtensionsParametersAreChecked() {
    let good = [
      "permessage-deflate", "PerMessage-Deflate ; client_max_window_bits=\"9\";server_no_context_takeover;",
    ]
    #expect(good.map { CompressionTerms(answer: $0)?.clientWindowBits } == [15, 9])
    for tail in [
      "client_max_window_bits", "client_max_window_bits=16", "server_max_window_bits=09", "x",
      "server_no_context_takeover=1", "client_no_context_takeover; client_no_context_takeover",
    ] {
      #expect(CompressionTerms(answer: "permessage-deflate; " + tail) == nil, "\(tail)")
    }
  }

  @Test func theAcceptanceIsThatOfTheRFC() throws {
    #expect(WebSocketHandshake.acceptance(of: "dGhlIHNhbXBsZSBub25jZQ==") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
    for count in [0, 55, 56, 63, 64, 200] {
      let input = SeededRandom.bytes(count)
      #expect(
        try shell("sha1sum", input: input).text.hasPrefix(
          SHA1.digest(of: Array(input)).map { String(format: "%02x", $0) }.joined()))
    }
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct FrameWriterTests {
  @Test func whatIsWrittenInAnyPiecesReadsBack() throws {
    var random = SeededRandom(seed: 16)
    var masks: [[UInt8]] = []
    for round in 0..<200 {
      let payload = SeededRandom.bytes(random.pick([0, 1, 125, 126, 1001, 65535, 65536]) + 3).dropFirst(3)
      let frameBytes = random.pick([.max, 125, 4097])
      var (writer, output) = (FrameWriter(maxFrameBytes: frameBytes, masks: true), [UInt8]())
      writer.start(WireMessage(isText: false, isCompressed: true, payload: payload))
      while writer.isInMessage {
        writer.continueMessage(into: &output, limit: random.pick([1, 7, 18, 9999]))
      }
      var (rest, frames) = (output[...], [ClientFrame]())
      while !rest.isEmpty {
        let frame = ClientFrame { count in
          defer { rest = rest.dropFirst(count) }
          return Data(rest.prefix(count))
        }
        frames.append(try #require(frame))
      }
      #expect(frames.reduce(into: Data()) { $0 += $1.payload } == payload, "round \(round)")
      #expect(frames.allSatisfy { $0.payload.count <= frameBytes })
      #expect(
        frames.map(\.flags)
          == frames.indices.map { ($0 == 0 ? 0x42 : 0) | ($0 == frames.count - 1 ? 0x80 : 0) })
      masks += frames.map(\.mask)
    }
    #expect(Set(masks).count > masks.count * 99 / 100)
  }
}
