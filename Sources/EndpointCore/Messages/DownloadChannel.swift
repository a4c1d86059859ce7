/// What the stages below a download hand up to it. A decorator between them may rebuild the response, so it goes beside that.
package final class DownloadChannel: Sendable {
  struct LastHop {
    /// As it went out.
    let request: TransportRequest
    let hasUnprovenEnd: Bool
  }

  /// The descriptors for the download's files, which are obtained with its connection.
  package let files: FileLeaseSlot = FileLeaseSlot()
  /// Nil unless the engine or its cache has answered.
  let lastHop: Locked<LastHop?> = Locked(nil)
  /// Whether the download reads more slowly than it could.
  package let isPaced: Bool

  /// How many descriptors `files` is to get. A further range of a file that is open needs none.
  package let fileCount: Int

  init(isPaced: Bool, fileCount: Int) { (self.isPaced, self.fileCount) = (isPaced, fileCount) }
}
