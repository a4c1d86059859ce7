import Foundation

extension JSONDecoder.DateDecodingStrategy {
  /// RFC 3339 in the spellings that servers send, as Endpoint reads dates by default. Set it on a decoder of your own.
  ///
  /// That is any fraction, offset or RFC 9557 suffix, and the form of HTTP's headers. A date alone is midnight UTC.
  /// A time without an offset, or a number, is refused as ambiguous.
  public static var rfc3339: Self { JSONCoding.dateDecoding(formatter: nil) }
}

extension JSONEncoder.DateEncodingStrategy {
  /// RFC 3339 in UTC, as Endpoint writes dates by default. Set it on an encoder of your own.
  public static var rfc3339: Self { JSONCoding.dateEncoding(formatter: nil) }
}
