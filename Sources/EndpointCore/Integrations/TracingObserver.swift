#if Tracing
  public import Tracing

  /// Makes a client span for each hop, by OpenTelemetry's HTTP conventions, and sends its context, such as `traceparent`.
  ///
  /// The span's parent is the caller's current `ServiceContext`.
  ///
  /// A span's name is the method and the route, such as `GET /v1/plans/{}`, and `url.full` is redacted. A 4xx, a
  /// 5xx or a failure makes it an error. A cancellation does not.
  public struct TracingObserver: LoadObserver {
    private struct HeaderInjector: Injector {
      let crossesOrigins: Bool

      func inject(_ value: String, forKey key: String, into step: inout LoadStep) {
        step.setHeader(key, to: value, crossesOrigins: crossesOrigins)
      }
    }

    private let tracer: (any Tracer)?
    private let propagates: (@Sendable (Origin) -> Bool)?

    /// Makes the observer.
    ///
    /// - Parameters:
    ///   - tracer: By default, the one that is bootstrapped.
    ///   - propagates: Whether an origin is sent the context. By default the one that the caller asked
    ///     for is, and none that a redirect or a paging link leads to.
    public init(tracer: (any Tracer)? = nil, propagates: (@Sendable (Origin) -> Bool)? = nil) {
      self.tracer = tracer
      self.propagates = propagates
    }

    /// Starts a hop's span.
    public func willStart(_ step: inout LoadStep) -> (any Span)? {
      guard step.kind == .hop else { return nil }
      let span: any Span = (tracer ?? InstrumentationSystem.tracer).startSpan(step.spanName, ofKind: .client)
      if span.isRecording { Self.set(step.startAttributes, on: span) }
      if propagates?(step.origin) ?? true {
        (tracer ?? InstrumentationSystem.instrument).inject(
          span.context, into: &step, using: HeaderInjector(crossesOrigins: propagates != nil))
      }
      return span
    }

    /// Ends it.
    public func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state span: (any Span)?) {
      guard let span else { return }
      if span.isRecording { Self.set(outcome.endAttributes, on: span) }
      if outcome.errorType != nil { span.setStatus(SpanStatus(code: .error, message: outcome.errorText)) }
      span.end()
    }

    private static func set(_ values: [String: LoadStep.AttributeValue], on span: any Span) {
      span.updateAttributes { attributes in
        for (name, value) in values {
          switch value {
          case .text(let text): attributes[name] = text
          case .number(let number): attributes[name] = number
          }
        }
      }
    }
  }
#endif
