/// What an earlier attempt left on disk, as read and hashed before the request goes out. It holds no file.
struct PartialDownload {
  let plan: ResumePlan
  /// It has taken in the bytes that the plan keeps.
  let check: (any DownloadCheck)?
  private let stamp: FileStamp

  /// Nil if there is nothing to continue, or another download is writing it.
  init?(of download: FileDownload, from source: DownloadSource, paths: DownloadPaths, lease: DescriptorLease)
    throws
  {
    guard let staged = try StagedFile(resuming: paths, owner: download, lease: lease), let file = staged.file
    else {
      return nil
    }
    defer { staged.keep() }
    guard let plan = try ResumeJournal.read(for: staged).flatMap({ ResumePlan($0, for: source) }) else {
      return nil
    }
    var check = try download.makeCheck()
    stamp = FileStamp(try file.status())
    try check?.update(with: 0..<plan.record.bytes, of: file)
    self.plan = plan
    self.check = check
  }

  /// Takes the file again, once the response has come. Nil if it has changed meanwhile.
  func reopen(for download: FileDownload, paths: DownloadPaths, lease: DescriptorLease) throws -> StagedFile?
  {
    guard let staged = try StagedFile(resuming: paths, owner: download, lease: lease), let file = staged.file
    else {
      return nil
    }
    var isSame = false
    defer { if !isSame { staged.keep() } }
    isSame = try FileStamp(file.status()) == stamp && ResumeJournal.read(for: staged) == plan.record
    return isSame ? staged : nil
  }
}
