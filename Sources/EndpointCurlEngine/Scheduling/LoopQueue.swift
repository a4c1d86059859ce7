/// The way back to the loop, for work that had to leave it.
protocol LoopQueue: Sendable {
  func run(_ work: @escaping @Sendable () -> Void)
}
