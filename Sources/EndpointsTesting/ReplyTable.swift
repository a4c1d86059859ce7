import EndpointCore

/// Finds the reply to a request: by its route, or else the next of the script.
struct ReplyTable {
  var script: FIFO<ScriptedReply> = FIFO()
  private var routes: [(route: Route, replies: ArraySlice<ScriptedReply>)] = []

  mutating func add(_ replies: [ScriptedReply], for route: Route) {
    guard let index = routes.firstIndex(where: { $0.route == route }) else {
      return routes.append((route, replies[...]))
    }
    routes[index].replies += replies
  }

  /// Replaces what the route had.
  mutating func set(_ replies: [ScriptedReply], for route: Route) {
    routes.removeAll { $0.route == route }
    if !replies.isEmpty { add(replies, for: route) }
  }

  mutating func takeReply(to request: TestTransporter.RecordedRequest, url: RequestURL, number: Int)
    -> Result<ScriptedReply, TransportError>
  {
    let fits = routes.indices.compactMap { index in
      routes[index].route.fit(to: request, url: url).map { (index: index, fit: $0) }
    }
    if let index = fits.max(by: { $0.fit.lexicographicallyPrecedes($1.fit) })?.index,
      let reply = routes[index].replies.first
    {
      if routes[index].replies.count > 1 { routes[index].replies.removeFirst() }
      return .success(reply)
    }
    if let reply = script.popFirst() { return .success(reply) }
    guard
      let nearest = routes.map(\.route).min(by: {
        $0.mismatches(with: request.method, url) < $1.mismatches(with: request.method, url)
      })
    else {
      return .failure(.invalidRequest("TestTransporter has no response left for request \(number)"))
    }
    return .failure(
      .invalidRequest(
        "TestTransporter has no reply for request \(number). The nearest is for \(nearest.description)"))
  }
}
