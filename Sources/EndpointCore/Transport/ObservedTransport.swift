extension HTTPTransport {
  /// This transport, telling an observer of its work. Any number of observers may be added.
  ///
  /// It hears a controller's whole loads wherever it stands among the decorators. Below `authorizing`, it also hears
  /// the requests of a ready-made token source.
  public func observed(by observer: some LoadObserver) -> some HTTPTransport {
    ObservedTransport(base: self, observer: AnyObserver(observer))
  }
}

private struct ObservedTransport: BuiltInDecorator {
  private(set) var next: NextTransport
  private let observer: AnyObserver

  init(base: any HTTPTransport, observer: AnyObserver) {
    self.observer = observer
    next = NextTransport(base, showsDeadline: false)
    next.context.observers.insert(observer, at: 0)
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    if request.load.observation?.observers.contains(where: { $0 === observer }) == true {
      return try await next.send(request)
    }
    // No controller knows of this observer, so to it the load starts here.
    var request = request
    let step = request.join(observer, in: transportContext)
    do {
      let response = try await next.send(request)
      step.end(with: response)
      return response
    } catch {
      step.end(with: error)
      throw error
    }
  }
}
