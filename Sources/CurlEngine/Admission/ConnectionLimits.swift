import EndpointCore

struct ConnectionLimits {
  let perHost: Int
  let total: Int
  let queued: Int
  /// The most HTTP/2 connections that are each kept for one request. They must not crowd out other hosts.
  let solo: Int

  init(perHost: Int, total: Int?, queued: Int) {
    self.perHost = min(perHost, 1 << 24)
    self.total = min(total ?? max(1024, 2 * max(0, self.perHost)), 1 << 25)
    self.queued = queued
    solo = min(max(self.perHost, self.total / 2), Self.descriptorShare)
  }

  /// Connections that are not strictly needed must leave the daemon most of its descriptors.
  static var descriptorShare: Int { max(1, ProcessLimit.descriptors / 4) }
}
