import Foundation

/// A body whose files are measured, ready to be produced once or, without sequences, often.
package struct OpenedBody: Sendable {
  private enum Part: Sendable {
    case data(Data)
    case file(UploadFile)
    case sequence(SequenceSource, length: Int64?)

    var length: Int64? {
      switch self {
      case .data(let data): Int64(data.count)
      case .file(let file): file.range.upperBound - file.range.lowerBound
      case .sequence(_, let length): length
      }
    }
  }

  private let parts: [Part]
  private let progress: ProgressHandler?
  private let plainLength: Int64?
  /// Nil unless it is compressed as it is produced.
  private let gzipFlush: Deflater.Flush?

  package var length: Int64? { gzipFlush == nil ? plainLength : nil }

  package init(_ body: RequestBody) async throws {
    if let problem = body.problem { throw TransportError.invalidRequest(problem) }
    guard body.canBeSent else { throw RequestBody.spentError(neededFor: "another attempt").sent(false) }
    progress = body.progress
    do {
      parts = try await WorkerExecutor.disk.perform { try body.segments.map(Self.open) }
    } catch let error as TransportError {
      throw error.sent(false)
    }
    gzipFlush =
      if case .whileSending = body.compression { body.isOneShot ? .sync : Deflater.Flush.none } else {
        nil
      }
    plainLength = parts.reduce(0) { sum, part in part.length.flatMap { sum?.advanced(saturating: $0) } }
  }

  private static func open(_ segment: RequestBody.Segment) throws -> Part {
    switch segment {
    case .data(let data): return .data(data)
    case .sequence(let source, let length): return .sequence(source, length: length)
    case .file(let path, let range):
      switch try UploadFile.measure(path, range: range) {
      case .file(let file): return .file(file)
      case .bytes(let data): return .data(data)
      }
    }
  }

  package func produce(_ consume: (Data) async throws -> Void) async throws {
    guard let gzipFlush else { return try await producePlain(consume) }
    let encoder = try Deflater()
    try await producePlain { chunk in
      let output = encoder.encode(chunk, flush: gzipFlush)
      if !output.isEmpty { try await consume(output) }
    }
    try await consume(encoder.encode(Data(), flush: .finish))
  }

  private func producePlain(_ consume: (Data) async throws -> Void) async throws {
    var meter = ProgressMeter(from: 0, total: plainLength, handler: progress)
    var count: Int64 = 0
    func emit(_ data: Data) async throws {
      for start in stride(from: data.startIndex, to: data.endIndex, by: OpenFile.chunkSize) {
        let chunk = data[start..<min(start + OpenFile.chunkSize, data.endIndex)]
        count += Int64(chunk.count)
        // The last byte waits for the last report. Else the server's answer could end the load before it.
        let holdsLastByte = progress != nil && count == length
        try await consume(holdsLastByte ? chunk.dropLast() : chunk)
        meter.report(count, isFinal: count == plainLength)
        if holdsLastByte { try await consume(chunk.suffix(1)) }
      }
    }
    for part in parts {
      switch part {
      case .data(let data): try await emit(data)
      case .file(let file): try await file.produce(emit)
      case .sequence(let source, let length): try await Self.produce(source, length: length, emit)
      }
    }
    meter.report(count, isFinal: true)
  }

  private static func produce(_ source: SequenceSource, length: Int64?, _ emit: (Data) async throws -> Void)
    async throws
  {
    guard let producer = source.take() else { throw RequestBody.spentError(neededFor: "another attempt") }
    var count: Int64 = 0
    // The last chunk waits for the sequence's end. Else a server would accept a body that proves too long.
    var last = Data()
    try await producer { chunk in
      count += Int64(chunk.count)
      if let length, count > length { throw lengthError("more than", length) }
      if count == length { last.append(chunk) } else { try await emit(chunk) }
    }
    if let length, count < length { throw lengthError("only \(count) of", length) }
    try await emit(last)
  }

  private static func lengthError(_ amount: String, _ length: Int64) -> TransportError {
    TransportError(
      kind: .invalidRequest, message: "the upload gave \(amount) its stated length of \(length) bytes")
  }
}
