import Foundation
import Simulation

/// `endpoint-simulation COUNT [FIRST_SEED]` plays that many seeds, and `--replay JSON` one history.
@main enum SimulationRunner {
  private static let maxReports = 40

  static func main() throws {
    let arguments = Array(CommandLine.arguments.dropFirst())
    if arguments.count == 2 && arguments[0] == "--replay" {
      let history = try JSONDecoder().decode(History.self, from: Data(arguments[1].utf8))
      let breach = try Breach(in: history)
      print(try breach?.description ?? history.transcript())
      exit(breach == nil ? 0 : 1)
    }
    let numbers = arguments.compactMap { UInt64($0) }
    guard numbers.count == arguments.count, (1...2).contains(numbers.count) else {
      print("usage: endpoint-simulation COUNT [FIRST_SEED] | --replay JSON")
      exit(2)
    }
    let first = numbers.dropFirst().first ?? 1
    var breachCount = 0
    for seed in first..<first + numbers[0] {
      guard let breach = try Breach(in: History(seed: seed)) else { continue }
      breachCount += 1
      if breachCount <= maxReports { print(try breach.shortened(), terminator: "\n\n") }
    }
    print("\(breachCount) of \(numbers[0]) seeds from \(first) broke an invariant.")
    exit(breachCount == 0 ? 0 : 1)
  }
}
