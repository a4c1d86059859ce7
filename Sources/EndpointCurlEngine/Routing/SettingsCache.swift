import EndpointCore

/// The settings and limits that requests' options come to, worked out once for each that is in use.
///
/// Requests that differ only in their timeouts get the same settings object, so their route is not worked out again either.
final class SettingsCache: Sendable {
  private struct Known {
    var lastSettings: (options: TransferOptions, settings: TransferSettings)?
    var settings: RecentValues<TransferOptions, TransferSettings> = RecentValues(capacity: 128)
    var lastLimits: (timeouts: Timeouts, settings: TransferSettings, limits: PhaseLimits)?
  }

  private let base: TransferOptions
  private let baseSettings: Result<TransferSettings, TransportError>
  private let known: Locked<Known> = Locked(Known())

  init(base: TransferOptions) {
    self.base = base
    baseSettings = Result { () throws(TransportError) in try TransferSettings(base) }
  }

  func resolve(_ options: TransferOptions) throws(TransportError) -> (
    settings: TransferSettings, limits: PhaseLimits
  ) {
    guard
      let settings = options.hasOnlyTimeouts
        ? try? baseSettings.get() : settings(for: options.withoutTimeouts)
    else {
      // The request's own timeouts may replace the one that is at fault.
      let whole = try TransferSettings(options.merged(over: base))
      return (whole, whole.limits)
    }
    return (settings, options.hasTimeouts ? try limits(for: options, with: settings) : settings.limits)
  }

  private func settings(for options: TransferOptions) -> TransferSettings? {
    let found = known.withLock { known in
      if let last = known.lastSettings, last.options == options { return last.settings as TransferSettings? }
      guard let settings = known.settings[options] else { return nil }
      known.lastSettings = (options, settings)
      return settings
    }
    if let found { return found }
    let made = try? TransferSettings(options.merged(over: base))
    known.withLock { $0.settings[options] = made }
    return made
  }

  private func limits(for options: TransferOptions, with settings: TransferSettings) throws(TransportError)
    -> PhaseLimits
  {
    let timeouts = options.timeouts
    let last = known.withLock { known in
      known.lastLimits?.settings === settings && known.lastLimits?.timeouts == timeouts
        ? known.lastLimits?.limits : nil
    }
    if let last { return last }
    let limits = try PhaseLimits(
      timeouts.merged(over: base.timeouts), minimumRate: options.minimumRate ?? base.minimumRate)
    known.withLock { $0.lastLimits = (timeouts, settings, limits) }
    return limits
  }
}
