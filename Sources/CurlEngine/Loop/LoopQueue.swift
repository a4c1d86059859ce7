/// The way back to the loop, for work that had to leave it.
protocol LoopQueue: Sendable {
  func run(_ work: @escaping @Sendable () -> Void)
}

extension EventLoop: LoopQueue {
  func run(_ work: @escaping @Sendable () -> Void) { submit(.run(work)) }
}
