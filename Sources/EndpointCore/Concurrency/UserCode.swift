/// Calls a user's observer or log, which may block, off Swift's shared pool. Other loads need that pool.
package enum UserCode {
  /// Whether the task serves a synchronous load, which has the caller's thread to itself.
  @TaskLocal static var isOnCallingThread: Bool = false

  /// It stays in the load's task, so the code sees the caller's task-local values.
  package static func run(_ code: () -> Void) async {
    if isOnCallingThread && withUnsafeCurrentTask(body: { $0?.unownedTaskExecutor != nil }) { return code() }
    await withTaskExecutorPreference(WorkerExecutor.background) { code() }
  }
}
