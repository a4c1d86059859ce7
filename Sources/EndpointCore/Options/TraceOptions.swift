/// Whether to trace requests as they go over the wire, and how much to show.
///
/// A trace has each hop's head as it was really sent and received, with the lookups, connections and retries between.
/// It is redacted, but for what is named here. `ENDPOINT_TRACE=1` turns ``standardError`` on for every transport.
///
/// A trace that the code asks for goes to the log alone, also while that variable is set. One thread writes all
/// traces, so their entries see no task-local values. They have the load's `tags`. An attempt waits up to a second
/// for its lines. If the output stays blocked, loads go on, and past 10,000 waiting parts the rest is dropped and
/// counted.
///
/// ```swift
/// let options = TransferOptions(trace: TraceOptions(revealedHeaders: ["X-Request-ID"], bodyBytes: 200))
/// try await EndpointClient(baseURL: "https://billing.internal").get("plans", options: options)
/// ```
public struct TraceOptions: Hashable, Sendable {
  /// No trace, overriding an inherited one.
  public static var off: TraceOptions { TraceOptions(isOn: false, bypassesLog: false) }
  /// A redacted trace on standard error, whatever the log is.
  public static var standardError: TraceOptions { TraceOptions(isOn: true, bypassesLog: true) }

  /// The headers whose values are shown, in any letter case.
  public var revealedHeaders: Set<String> = []
  /// The query parameters whose values are shown.
  public var revealedParameters: Set<String> = []
  /// How much of the start of each body is shown, up to 64 KiB. Fields with a secret's name are masked in it.
  ///
  /// Only text is shown, decompressed. The request's secrets are masked in it too. **Any other data in a body is
  /// shown.**
  public var bodyBytes: Int = 0
  let isOn: Bool
  let bypassesLog: Bool

  /// A trace that goes to the log at the level `trace`, or else to standard error.
  public init(revealedHeaders: Set<String> = [], revealedParameters: Set<String> = [], bodyBytes: Int = 0) {
    self.init(isOn: true, bypassesLog: false)
    self.revealedHeaders = revealedHeaders
    self.revealedParameters = revealedParameters
    self.bodyBytes = bodyBytes
  }

  private init(isOn: Bool, bypassesLog: Bool) {
    self.isOn = isOn
    self.bypassesLog = bypassesLog
  }

  var shownBodyBytes: Int { min(max(0, bodyBytes), 64 << 10) }

  func reveals(header name: String) -> Bool { revealedHeaders.contains(where: name.equalsIgnoringCase) }

  var text: String {
    let revealed =
      (revealedHeaders.sorted() + revealedParameters.sorted())
      + (bodyBytes > 0 ? ["\(shownBodyBytes) bytes of each body"] : [])
    return !isOn ? "off" : revealed.isEmpty ? "on" : "on, revealing " + revealed.joined(separator: ", ")
  }
}
