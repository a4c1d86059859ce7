import EndpointCore

/// An endpoint whose response goes straight to a file, in flat memory. The payload is the file's URL.
///
/// The destination is replaced whole or not at all, and its folders are created. A download that was cut
/// off continues from disk the next time, also in another process.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://files.internal")
/// try await api.load(FileDownloadEndpoint(destination: URL(fileURLWithPath: "terms.pdf"), pathPrefix: "terms"))
/// ```
open class FileDownloadEndpoint: Endpoint<URL> {
  /// Where the file goes.
  public var destination: URL
  private let verifier: (any DownloadVerifier)?
  private let progressHandler: ProgressHandler?
  private let downloadOptions: DownloadOptions
  /// While a subclass parses: the download, and the mapping of it that the subclass was given.
  private var pendingFile: (file: StagedFile?, data: Data)?

  /// Describes a download. Most arguments are those of `Endpoint`, but any media type is accepted by default.
  ///
  /// `verify` checks the bytes before they replace the destination.
  public init(
    destination: URL, serverUrl: URL? = nil, pathPrefix: String = "", method: EndpointHttpMethod = .get,
    objId: String? = nil, pathSuffix: String? = nil, queryParams: [String: String]? = nil,
    queryItems: [URLQueryItem] = [], formParams: [String: String]? = nil, formData: [String: String]? = nil,
    jsonParams: [String: Any]? = nil, json: (any Encodable)? = nil, headers: [String: String]? = nil,
    mimeTypes: [String]? = nil, contentType: String? = nil, statusCodes: (any Collection<Int>)? = nil,
    username: String? = nil, password: String? = nil, body: Data? = nil, upload: RequestBody? = nil,
    dateFormatter: DateFormatter? = nil, encoder: (any JSONBodyEncoder)? = nil, failSilently: Bool = false,
    options: TransferOptions = TransferOptions(), download: DownloadOptions = DownloadOptions(),
    verify: (any DownloadVerifier)? = nil, progress: ProgressHandler? = nil
  ) {
    self.destination = destination
    verifier = verify
    progressHandler = progress
    downloadOptions = download
    super.init(
      serverUrl: serverUrl, pathPrefix: pathPrefix, method: method, objId: objId, pathSuffix: pathSuffix,
      queryParams: queryParams, queryItems: queryItems, formParams: formParams, formData: formData,
      jsonParams: jsonParams, json: json, headers: headers, mimeTypes: mimeTypes ?? ["*/*"],
      contentType: contentType,
      statusCodes: statusCodes, username: username, password: password, body: body, upload: upload,
      dateFormatter: dateFormatter, encoder: encoder, failSilently: failSilently, options: options)
  }

  /// Called with the destination once the file is in place. Its result is the payload.
  open func parse(file: URL) throws -> URL { file }

  /// Replaces the destination with `data`, then calls ``parse(file:)``.
  ///
  /// In a load, an override gets the download mapped into memory while the old destination is still there.
  /// Throwing keeps the old one. Passing the same data to `super` costs no copy.
  open override func parse(data: Data, page: Int = 1) throws -> URL {
    let path = try FileDownload(destination: destination).destination
    do {
      let pending = pendingFile.take()
      if let pending, Self.isSame(pending.data, data) {
        try pending.file?.commit()
      } else {
        pending?.file?.discard()
        try StagedFile.write(data, to: path)
      }
    } catch {
      throw TransportError(file: error)
    }
    return try parse(file: destination)
  }

  override var isLibraryClass: Bool { type(of: self) == FileDownloadEndpoint.self }
  override var identity: [AnyHashable?] { super.identity + [destination, downloadOptions] }

  override func makeDownload() throws(TransportError) -> FileDownload? {
    try FileDownload(
      destination: destination, verifier: verifier, progress: progressHandler, options: downloadOptions)
  }

  override func prepareFile(_ file: StagedFile?, page: Int) throws -> URL {
    guard !isLibraryClass else { return destination }
    let path = try FileDownload(destination: destination).destination
    let before = FileStamp(path: path)
    defer {
      pendingFile = nil
      file?.discard()
    }
    do {
      let data = try (file?.file ?? OpenFile(path)).mapped()
      pendingFile = (file, data)
      let result = try parse(data: data, page: page)
      // An override that only looked at the bytes, and names the destination, expects the file there.
      if pendingFile != nil && result == destination && FileStamp(path: path) == before { try file?.commit() }
      return result
    } catch let failure as SystemFailure {
      throw TransportError(file: failure)
    }
  }

  private static func isSame(_ left: Data, _ right: Data) -> Bool {
    left.withUnsafeBytes { left in
      right.withUnsafeBytes {
        left.count == $0.count && (left.baseAddress == $0.baseAddress || left.elementsEqual($0))
      }
    }
  }
}
