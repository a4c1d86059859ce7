import Foundation

/// Time, CPU and memory since it was made. Times are in microseconds.
package struct Meter {
  private let startPeak: Double = Meter.peakMegabytes
  private let startCPU: Double = Meter.read(CLOCK_PROCESS_CPUTIME_ID)
  private let start: Double = Meter.now

  package init() {}

  package static var now: Double { read(CLOCK_MONOTONIC) }
  package var microseconds: Double { Self.now - start }
  package var cpuMicroseconds: Double { Self.read(CLOCK_PROCESS_CPUTIME_ID) - startCPU }
  package var growthMegabytes: Double { Self.peakMegabytes - startPeak }

  package func report(units: Double, latencies: [Double], growthSince earlier: Meter? = nil) {
    let (elapsed, cpu, growth) = (microseconds, cpuMicroseconds, (earlier ?? self).growthMegabytes)
    let sorted = latencies.sorted()
    let figures = [
      units / elapsed * 1e6, cpu / Double(sorted.count), sorted[sorted.count / 2],
      sorted[sorted.count * 99 / 100],
      Self.peakMegabytes, growth,
    ]
    print(figures.map { String(format: "%.2f", $0) }.joined(separator: " "))
  }

  private static func read(_ clock: clockid_t) -> Double {
    var time = timespec()
    clock_gettime(clock, &time)
    return Double(time.tv_sec) * 1e6 + Double(time.tv_nsec) / 1e3
  }

  private static var peakMegabytes: Double {
    let status = FileHandle(forReadingAtPath: "/proc/self/status")?.readData(ofLength: 8192) ?? Data()
    let line = String(decoding: status, as: UTF8.self).split(separator: "\n").first { $0.hasPrefix("VmHWM") }
    return (line.flatMap { Double($0.filter(\.isNumber)) } ?? 0) / 1024
  }
}
