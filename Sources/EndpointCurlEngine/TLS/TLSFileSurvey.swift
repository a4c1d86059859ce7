import EndpointCore

/// How the files behind a trust or an identity looked. It differs whenever reading them may give something else.
struct TLSFileSurvey: Equatable, Sendable {
  private var paths: [String] = []
  private var stamps: [FileStamp?] = []
  /// False with a folder of the user's, which may be on a mount that keeps no times for folders.
  private var showsNewFiles: Bool = true

  /// Looks at the files, which blocks. While `earlier` holds, the system's folders are not listed again.
  init(of reader: TLSFileReader, after earlier: TLSFileSurvey?) throws(TransportError) {
    if let earlier, earlier.showsNewFiles,
      zip(earlier.paths, earlier.stamps).allSatisfy({ FileStamp(path: $0) == $1 })
    {
      self = earlier
      return
    }
    for location in reader.locations {
      switch location {
      case .single(let input):
        if let path = input.path { add(path) }
      case .folder(let folder):
        // A name that comes or goes changes the folder's own stamp.
        if folder.isSystem { add(folder.path) } else { showsNewFiles = false }
        for path in try folder.candidates() { add(path) }
      }
    }
  }

  /// Whether every further change will show.
  var isSettled: Bool { !stamps.contains { $0?.isRecent == true } }

  private mutating func add(_ path: String) {
    paths.append(path)
    stamps.append(FileStamp(path: path))
  }
}
