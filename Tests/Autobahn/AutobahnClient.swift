import Endpoint

/// Echoes every message of each case that Autobahn's fuzzing server has. `scripts/stress websocket` judges the report.
@main
struct AutobahnClient {
  static func main() async throws {
    let server = try EndpointClient(baseURL: CommandLine.arguments[1])
    guard let count = try await server.webSocket("getCaseCount").receive(Int.self) else { exit(1) }
    for number in 1...count {
      let socket = try await server.webSocket("runCase", query: ["case": "\(number)", "agent": "Endpoint"])
      // Many cases must end with an error. The server judges how.
      try? await echo(on: socket)
      await socket.close()
    }
    for try await _ in try await server.webSocket("updateReports", query: ["agent": "Endpoint"]) {}
    print(count)
  }

  private static func echo(on socket: WebSocketConnection) async throws {
    for try await message in socket { try await socket.send(message) }
  }
}
