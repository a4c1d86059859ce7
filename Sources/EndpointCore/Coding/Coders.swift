import Foundation
import Synchronization

/// The JSON coders that a client or an endpoint names. Nil leaves the choice to the next in line.
package struct Coders: Sendable {
  /// Those of the client that is building a request or parsing a body. `urlRequest` and `parse` have no argument for them.
  package static var ofClient: Coders { haveBeenProvided.load(ordering: .relaxed) ? provided : none }
  @TaskLocal private static var provided: Coders = none
  private static let none: Coders = Coders()
  /// Spares a process with only the default coders a look at the task for each call.
  private static let haveBeenProvided: Atomic<Bool> = Atomic(false)

  private struct Named: Sendable {
    let decoder: (any JSONBodyDecoder)?
    let encoder: (any JSONBodyEncoder)?
  }

  /// Nil if neither is named. Each call copies this several times, which existentials would make slow.
  private let named: CopyOnWrite<Named>?

  package init(decoder: (any JSONBodyDecoder)? = nil, encoder: (any JSONBodyEncoder)? = nil) {
    named = decoder == nil && encoder == nil ? nil : CopyOnWrite(Named(decoder: decoder, encoder: encoder))
  }

  package var decoder: (any JSONBodyDecoder)? { named?.value.decoder }
  package var encoder: (any JSONBodyEncoder)? { named?.value.encoder }
  private var isEmpty: Bool { named == nil }

  /// A client with none must also hide another's, whose `parse` may have called it.
  package func providing<Value>(to work: () throws -> Value) rethrows -> Value {
    guard !isEmpty || !Self.ofClient.isEmpty else {
      return try work()
    }
    Self.haveBeenProvided.store(true, ordering: .relaxed)
    return try Self.$provided.withValue(self, operation: work)
  }

  /// Refuses a date formatter that one of these would ignore, unless the endpoint replaces that one with its `own`.
  package func checkTakesFormatter(besides own: Coders) throws(TransportError) {
    let isDecoderForeign = own.decoder == nil && decoder != nil && !(decoder is JSONDecoder)
    let isEncoderForeign = own.encoder == nil && encoder != nil && !(encoder is JSONEncoder)
    guard isDecoderForeign || isEncoderForeign else { return }
    throw .invalidRequest(
      "a dateFormatter works only with Foundation's coders. Give the endpoint its own \(isDecoderForeign ? "decoder" : "encoder")."
    )
  }

  /// A formatter replaces only how dates are read. The result must not be changed.
  package func decoder(formatter: DateFormatter? = nil) -> any JSONBodyDecoder {
    let chosen = decoder ?? JSONCoding.plainDecoder
    guard formatter != nil, let base = chosen as? JSONDecoder else { return chosen }
    let copy = JSONDecoder()
    copy.keyDecodingStrategy = base.keyDecodingStrategy
    copy.dataDecodingStrategy = base.dataDecodingStrategy
    copy.nonConformingFloatDecodingStrategy = base.nonConformingFloatDecodingStrategy
    copy.allowsJSON5 = base.allowsJSON5
    copy.assumesTopLevelDictionary = base.assumesTopLevelDictionary
    copy.userInfo = base.userInfo
    copy.dateDecodingStrategy = JSONCoding.dateDecoding(formatter: formatter)
    return copy
  }

  /// The same for writing.
  package func encoder(formatter: DateFormatter? = nil) -> any JSONBodyEncoder {
    let chosen = encoder ?? JSONCoding.plainEncoder
    guard formatter != nil, let base = chosen as? JSONEncoder else { return chosen }
    let copy = JSONEncoder()
    copy.outputFormatting = base.outputFormatting
    copy.keyEncodingStrategy = base.keyEncodingStrategy
    copy.dataEncodingStrategy = base.dataEncodingStrategy
    copy.nonConformingFloatEncodingStrategy = base.nonConformingFloatEncodingStrategy
    copy.userInfo = base.userInfo
    copy.dateEncodingStrategy = JSONCoding.dateEncoding(formatter: formatter)
    return copy
  }
}
