import EndpointCore
import Foundation

/// A value that tests share between threads.
public final class Shared<Value>: Sendable {
  private let stored: Locked<Value>

  public init(_ value: Value) { stored = Locked(value) }

  public var value: Value {
    get { stored.withLock { $0 } }
    set { stored.withLock { $0 = newValue } }
  }

  @discardableResult
  public func update<Result>(_ change: (inout Value) -> Result) -> Result {
    stored.withLock(change)
  }
}

extension Shared where Value: RangeReplaceableCollection {
  public convenience init() { self.init(Value()) }
  public func append(_ element: Value.Element) { update { $0.append(element) } }
}

extension Shared where Value == Int {
  @discardableResult
  public func increment() -> Int {
    update {
      $0 += 1
      return $0
    }
  }
}

/// SplitMix64, so that a failing case comes back with its seed.
public struct SeededRandom: RandomNumberGenerator, Sendable {
  private var state: UInt64

  public init(seed: UInt64) { state = seed }

  public mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
    return mixed ^ (mixed >> 31)
  }

  public mutating func int(_ range: Range<Int>) -> Int { .random(in: range, using: &self) }
  public mutating func pick<Element>(_ choices: [Element]) -> Element { choices[int(choices.indices)] }

  /// Text full of what trips escaping up.
  public mutating func awkwardText(_ length: Range<Int> = 1..<12) -> String {
    let pieces = "abZ09 +&=%/?#;:@.,-_~\"'\\<>[]{}|^`ïé漢🙂".map(String.init) + ["%2F", "..", "\u{301}"]
    return (0..<int(length)).map { _ in pick(pieces) }.joined()
  }

  public static func bytes(_ count: Int, seed: UInt64 = 1) -> Data {
    var random = SeededRandom(seed: seed)
    let words = (0...count / 8).map { _ in random.next() }
    return words.withUnsafeBytes { Data($0.prefix(count)) }
  }
}

public struct TestFailure: Error, CustomStringConvertible {
  public let description: String

  public init(_ description: String) { self.description = description }
}

/// Waits for something that another thread brings about.
public nonisolated(nonsending) func eventually(
  _ what: String = "the condition", within seconds: Double = 20, _ condition: () async throws -> Bool
) async throws {
  let deadline = ContinuousClock.now + .seconds(seconds)
  while try await !condition() {
    guard .now < deadline else { throw TestFailure("timed out waiting for \(what)") }
    try await pause(0.005)
  }
}

public func pause(_ seconds: Double) async throws { try await Task.sleep(for: .seconds(seconds)) }

/// The error of that type that `operation` must throw.
public nonisolated(nonsending) func failure<Failure: Error>(
  as type: Failure.Type = TransportError.self, _ operation: () async throws -> some Any
) async throws -> Failure {
  do {
    _ = try await operation()
  } catch let error as Failure {
    return error
  }
  throw TestFailure("expected a \(type), but nothing was thrown")
}

/// Runs `count` tasks at once and returns their results in order.
@discardableResult
public func concurrently<Value: Sendable>(
  _ count: Int, _ operation: @escaping @Sendable (Int) async throws -> Value
) async throws -> [Value] {
  let tasks = (0..<count).map { index in Task { try await operation(index) } }
  var values: [Value] = []
  for task in tasks { values.append(try await task.value) }
  return values
}

public func chunks(_ pieces: [Data]) -> AsyncStream<Data> {
  AsyncStream { continuation in
    for piece in pieces { continuation.yield(piece) }
    continuation.finish()
  }
}

extension AsyncSequence {
  public nonisolated(nonsending) func all() async throws -> [Element] {
    var elements: [Element] = []
    for try await element in self { elements.append(element) }
    return elements
  }
}

/// Runs a shell command, and returns its output. Throws if it fails.
@discardableResult
public func shell(_ command: String, input: Data = Data()) throws -> Data {
  let folder = try Fixtures.newFolder()
  try input.write(to: folder / "in")
  let script = "(set -e; \(command)) <'\(folder.path)/in' >'\(folder.path)/out' 2>'\(folder.path)/err'"
  let arguments = ["sh", "-c", script].map { (word: String) in strdup(word) } + [nil]
  let environment = ProcessInfo.processInfo.environment.map { strdup("\($0)=\($1)") } + [nil]
  defer { for text in arguments + environment { free(text) } }
  var child: pid_t = 0
  var status: Int32 = -1
  if posix_spawn(&child, "/bin/sh", nil, nil, arguments, environment) == 0 { waitpid(child, &status, 0) }
  guard status == 0 else {
    throw TestFailure("`\(command)` failed: \((folder / "err").contents?.text ?? "")")
  }
  return (folder / "out").contents ?? Data()
}

public enum ThisProcess {
  /// Without pipes, which the library never makes and a sanitizer does when it starts its symbolizer.
  public static var descriptors: [Int32] {
    URL(fileURLWithPath: "/proc/self/fd").entries.compactMap { Int32($0) }.filter {
      var status = stat()
      return fstat($0, &status) == 0 && status.st_mode & S_IFMT != S_IFIFO
    }
  }

  /// A number from /proc/self/status, such as `VmHWM` in kB.
  public static func status(_ name: String) -> Int {
    let lines = (try? OpenFile("/proc/self/status").read(8192, at: 0))?.text.split(separator: "\n") ?? []
    return lines.first { $0.hasPrefix(name + ":") }.flatMap { Int($0.filter(\.isNumber)) } ?? -1
  }

  /// A sanitizer's shadow memory and quarantine swamp any figure of ours.
  public static var isSanitized: Bool {
    ["__asan_init", "__tsan_init"].contains { (name: String) in dlsym(dlopen(nil, RTLD_NOW), name) != nil }
  }

  /// Resident memory, without the free pages that the allocator's many arenas would hold on to.
  public static var retainedMegabytes: Int {
    typealias Trim = @convention(c) (Int) -> Int32
    _ = unsafeBitCast(dlsym(dlopen(nil, RTLD_NOW), "malloc_trim"), to: Trim.self)(0)
    return status("RssAnon") / 1024
  }

  /// By how many megabytes `operation` raises the peak of resident memory.
  public nonisolated(nonsending) static func peakGrowth(_ operation: () async throws -> Void) async throws
    -> Int
  {
    let reset = try OpenFile("/proc/self/clear_refs", flags: O_WRONLY)
    guard write(reset.descriptor, "5", 1) == 1 else { throw TestFailure("cannot reset the peak of memory") }
    let before = status("VmHWM")
    try await operation()
    return (status("VmHWM") - before) / 1024
  }

  /// The limit counts a user's threads, and spares root. So root becomes a user that has no other process.
  public static func limitThreads(to count: Int) throws {
    guard geteuid() != 0 || setuid(uid_t(40_000 + getpid() % 20_000)) == 0 else {
      throw TestFailure("cannot change the user")
    }
    setLimit(__RLIMIT_NPROC, to: count)
  }

  /// Has each new thread ask for a stack that cannot be had. Unlike a limit, this works for any user.
  public static func whileNoThreadCanStart(_ work: () -> Void) throws {
    typealias SetDefault = @convention(c) (UnsafePointer<pthread_attr_t>) -> Int32
    let setDefault = unsafeBitCast(
      dlsym(dlopen(nil, RTLD_NOW), "pthread_setattr_default_np"), to: SetDefault.self)
    func setStack(_ size: Int) throws {
      var attributes = pthread_attr_t()
      pthread_attr_init(&attributes)
      pthread_attr_setstacksize(&attributes, size)
      guard setDefault(&attributes) == 0 else { throw TestFailure("cannot set the size of stacks") }
    }
    try setStack(1 << 60)
    work()
    try setStack(8 << 20)
  }

  /// A new folder that the present user may write to. The caller removes it.
  public static func ownFolder() throws -> URL {
    let url = URL(fileURLWithPath: "/dev/shm/endpoint-\(UUID().uuidString)", isDirectory: true)
    try FileManager.default.createDirectory(at: url, withIntermediateDirectories: false)
    return url
  }

  /// Leaves Dispatch with idle threads for a few seconds, as it waits without end for one that it cannot start.
  public static func warmDispatchThreads() {
    let group = DispatchGroup()
    for _ in 0..<8 { DispatchQueue(label: "warm").async(group: group) { usleep(50_000) } }
    group.wait()
  }

  public static func setLimit(_ resource: __rlimit_resource, to value: Int) {
    var limit = rlimit()
    getrlimit(Int32(resource.rawValue), &limit)
    limit.rlim_cur = rlim_t(value)
    precondition(setrlimit(Int32(resource.rawValue), &limit) == 0)
  }
}
