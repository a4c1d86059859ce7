import Endpoint
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TraceLineTests {
  @Test(
    arguments: [
      ("[HTTP/2] [5] OPENED stream for https://a/\n", TraceLine.opened(stream: 5)),
      ("[HTTP/2] [5] <- FRAME[DATA, len=2, eos=1, padlen=0]\n", .ended(stream: 5)),
      ("[HTTP/2] [15] <- FRAME[HEADERS, len=2, hend=1, eos=1]\n", .ended(stream: 15)),
      ("[HTTP/2] [5] <- FRAME[DATA, len=2, eos=0, padlen=0]\n", nil),
      ("[HTTP/2] [5] -> FRAME[DATA, len=2, eos=1, padlen=0]\n", nil),
      ("[HTTP/2] [5] <- FRAME[RST_STREAM, len=4, flags=0, error=0]\n", .resetWithoutError(stream: 5)),
      ("[HTTP/2] [5] <- FRAME[RST_STREAM, len=4, flags=0, error=2]\n", nil),
      ("[HTTP/2] [5] RESET: REFUSED_STREAM (err 7)\n", .refused),
      ("[HTTP/2] [5] RESET: CANCEL (err 8)\n", nil),
      ("received GOAWAY, error=13, last_stream=0\n", .http1Required),
      ("received GOAWAY, error=130, last_stream=0\n", nil),
      ("[HTTP/2] [5] header: a: ] RESET: REFUSED_STREAM\n", nil),
      ("[HTTP/2] [0] <- FRAME[GOAWAY, error=0, reason=' eos=1', last_stream=1]\n", nil),
      ("Added cookie REFUSED_STREAM, retrying\n", nil), ("[HTTP/2] [", nil), ("", nil),
    ] as [(String, TraceLine?)])
  func onlyLibcurlsOwnWordsCount(line: String, meaning: TraceLine?) {
    #expect(Array(line.utf8).withUnsafeBufferPointer(TraceLine.init) == meaning)
  }
}
