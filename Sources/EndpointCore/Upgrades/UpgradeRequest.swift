extension TransportRequest {
  package var isUpgrade: Bool { if case .upgrade = delivery { true } else { false } }

  /// Asks to switch to the protocols, which are a list such as `SPDY/3.1`.
  mutating func askForUpgrade(to protocols: String) throws(TransportError) {
    let names = HeaderFields.listItems(in: protocols)
    let isValid = { (name: String) in
      let parts = name.split(separator: "/", omittingEmptySubsequences: false)
      return parts.count <= 2 && parts.allSatisfy { String($0).isToken }
    }
    guard !names.isEmpty, names.allSatisfy(isValid) else {
      throw .invalidRequest(
        "\"\(protocols.printable)\" is not the name of a protocol, such as tcp or SPDY/3.1")
    }
    headers["Upgrade"] = names.joined(separator: ", ")
    if !headers.lists("Upgrade", in: "Connection") { headers["Connection"] = "Upgrade" }
    delivery = .upgrade
    acceptedStatuses = .list([101])
    acceptedTypes = []
  }

  func validateUpgrade() throws(TransportError) {
    guard body == nil || body?.data != nil else {
      throw .invalidRequest("an upgrade's body must be in memory. Send the rest once the connection is open.")
    }
    guard headers["Transfer-Encoding"] == nil,
      headers["Content-Length"].map({ $0 == "\(body?.data?.count ?? 0)" }) ?? true
    else {
      throw .invalidRequest("an upgrade frames its own body. Leave Content-Length and Transfer-Encoding out.")
    }
  }

  /// Each opening that is sent has a key of its own (RFC 6455 §4.1).
  @inline(never) mutating func renewUpgradeKey() {
    if isUpgrade, let key = load.upgradeKey, headers[key.name] != nil { headers[key.name] = key.make() }
  }
}

extension HeaderFields {
  /// The items of a comma-separated header, without empty ones.
  static func listItems(in value: String) -> [String] {
    Array(value.utf8).split { $0 == "," }.map { String(bytes: $0.trimmingBlanks) }.filter { !$0.isEmpty }
  }

  package func listItems(of name: String) -> [String] { Self.listItems(in: self[name] ?? "") }

  package func lists(_ item: String, in name: String) -> Bool {
    listItems(of: name).contains { $0.equalsIgnoringCase(item) }
  }
}

extension String {
  /// A ws or wss URL as the http or https one that its opening request goes to. Other text is unchanged.
  package var withHTTPScheme: String {
    let isWebSocket = ["ws://", "wss://"].contains { utf8.prefix($0.utf8.count).equalsIgnoringCase($0.utf8) }
    return isWebSocket ? "http" + dropFirst(2) : self
  }
}
