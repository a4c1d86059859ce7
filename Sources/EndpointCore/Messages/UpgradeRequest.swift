extension TransportRequest {
  package var isUpgrade: Bool { if case .upgrade = delivery { true } else { false } }

  /// Asks to switch to the protocols, which are a list such as `SPDY/3.1`.
  package mutating func askForUpgrade(to protocols: String) throws(TransportError) {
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
