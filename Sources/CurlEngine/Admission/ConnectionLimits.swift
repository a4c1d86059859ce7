struct ConnectionLimits {
  let perHost: Int
  let total: Int
  let queued: Int

  init(perHost: Int, total: Int?, queued: Int) {
    self.perHost = min(perHost, 1 << 24)
    self.total = min(total ?? max(1024, 2 * max(0, self.perHost)), 1 << 25)
    self.queued = queued
  }
}
