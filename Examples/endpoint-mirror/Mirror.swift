import Endpoint
import EndpointChecksums

/// An entry of the server's listing. Being pageable adds `page` and `per_page` to its requests.
struct RemoteFile: Decodable, EndpointPageable {
  let name: String
  let sha256: String
}

/// Keeps a folder equal to a server's files.
struct Mirror: Sendable {
  let settings: Settings
  let transport: CurlTransport
  let controller: EndpointController<EndpointDefaultServerError>

  init(_ settings: Settings) {
    self.settings = settings
    transport = CurlTransport(options: settings.options, cache: settings.cache) { entry in
      if settings.isVerbose || entry.level > .debug { Console.say("\(entry.level): \(entry)") }
    }
    // Retries go outermost, so that each attempt gets a valid token.
    controller = EndpointController(
      defaultServerUrl: settings.server,
      transport: transport.authorizing(origin: settings.server, source: settings.tokens).retrying(
        settings.retries))
  }

  /// Returns whether every file is now up to date.
  func runRound() async -> Bool {
    // The partition stands for the credentials, so that a new token keeps the cached listing.
    let listing = CodableEndpoint<[RemoteFile]>(
      pathPrefix: "files", options: TransferOptions(cache: CacheOptions(partition: "mirror")))
    var failures = 0
    do {
      for try await file in controller.pages(listing).items {
        if await !fetch(file) { failures += 1 }
      }
    } catch {
      Console.say("cannot list the files: \(error)")
      return false
    }
    Console.say(failures == 0 ? "the mirror is complete" : "\(failures) files failed")
    return failures == 0
  }

  private func fetch(_ file: RemoteFile) async -> Bool {
    // The name comes from the server, and must not lead out of the folder.
    let label = file.name.debugDescription
    guard !["", ".", ".."].contains(file.name), !file.name.utf8.contains(where: { $0 == 0x2F || $0 == 0 })
    else {
      Console.say("\(label): not a plain file name")
      return false
    }
    let endpoint = FileDownloadEndpoint(
      destination: settings.folder.appending(component: file.name), pathPrefix: "files", objId: file.name,
      // The mirror is the files' only copy.
      headers: ["Cache-Control": "no-store"],
      download: settings.download, verify: .sha256(file.sha256), progress: Console.progress(of: label))
    do {
      let response = try await controller.response(endpoint)
      Console.say(
        "\(label): "
          + (response.statusCode == 304
            ? "unchanged" : "verified, \(response.metrics.bytesReceived) bytes fetched"))
      return true
    } catch {
      Console.say("\(label): \(error)")
      return false
    }
  }
}
