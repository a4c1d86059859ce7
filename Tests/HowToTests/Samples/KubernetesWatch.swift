import Endpoint

/// Reports each change, and "LIST" with all pods whenever the daemon must start from the present.
func watchPods(
  _ api: EndpointClient, pause: Duration = .seconds(1), report: (String, JSONValue) -> Void
) async throws {
  struct Event: Decodable { let type: String, object: JSONValue }
  let path: RequestPath = "api/v1/namespaces/default/pods"
  let patient = TransferOptions(timeouts: Timeouts(idle: .seconds(330)))
  var version: String?
  while true {
    do {
      if version == nil {
        let list: JSONValue = try await api.get(path)
        report("LIST", list["items"] ?? [])
        version = list["metadata"]?["resourceVersion"]?.string
      }
      let query: [String: any QueryValue] = [
        "watch": true, "resourceVersion": version, "allowWatchBookmarks": true, "timeoutSeconds": 300,
      ]
      for try await event in try await api.stream(path, query: query, options: patient).jsonLines(
        of: Event.self)
      {
        if event.type == "ERROR" {
          if event.object["code"]?.int == 410 { version = nil }
          break
        }
        if event.type != "BOOKMARK" { report(event.type, event.object) }
        version = event.object["metadata"]?["resourceVersion"]?.string
      }
    } catch let failure as any ResponseFailure where failure.statusCode == 410 {
      version = nil
    } catch let failure as any ResponseFailure where failure.statusCode == 429 || failure.statusCode >= 500 {
      // The server is busy or starting.
    } catch let error as TransportError
      where [.interrupted, .notResponding, .unreachable].contains(error.kind)
    {
      // The next round goes on from the last version.
    }
    try await Task.sleep(for: pause)
  }
}
