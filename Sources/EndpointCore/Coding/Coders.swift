import Foundation

/// The JSON coders that a client or an endpoint names. Nil leaves the choice to the next in line.
package struct Coders: Sendable {
  /// Those of the client that is building a request or parsing a body. `urlRequest` and `parse` have no argument for them.
  @TaskLocal package static var ofClient: Coders = Coders()

  package var decoder: JSONDecoder?
  package var encoder: JSONEncoder?

  package init(decoder: JSONDecoder? = nil, encoder: JSONEncoder? = nil) {
    self.decoder = decoder
    self.encoder = encoder
  }

  private var isEmpty: Bool { decoder == nil && encoder == nil }

  /// A client with none must also hide another's, whose `parse` may have called it.
  package func providing<Value>(to work: () throws -> Value) rethrows -> Value {
    guard !isEmpty || !Self.ofClient.isEmpty else { return try work() }
    return try Self.$ofClient.withValue(self, operation: work)
  }

  /// A formatter replaces only how dates are read. The result must not be changed.
  package func decoder(formatter: DateFormatter? = nil) -> JSONDecoder {
    let base = decoder ?? JSONCoding.plainDecoder
    guard formatter != nil else { return base }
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
  package func encoder(formatter: DateFormatter? = nil) -> JSONEncoder {
    let base = encoder ?? JSONCoding.plainEncoder
    guard formatter != nil else { return base }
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
