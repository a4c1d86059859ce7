// What scripts/check-package builds as a package of its own, in Swift 5 and Swift 6 modes.
import Endpoint

struct Greeting: Codable {
  let text: String
}

final class Shouting: CodableEndpoint<Greeting> {
  override func parse(data: Data, page: Int) throws -> Greeting {
    Greeting(text: try super.parse(data: data, page: page).text.uppercased())
  }
}

let controller = EndpointController<EndpointDefaultServerError>(
  defaultServerUrl: URL(string: CommandLine.arguments[1]))
let greeting = try await controller.load(Shouting(pathPrefix: "greeting.json"))
let file = FileDownloadEndpoint(
  destination: URL(fileURLWithPath: CommandLine.arguments[2]), pathPrefix: "greeting.json")
controller.load(file) { result in
  print(greeting.text, (try? Data(contentsOf: result.get()).count) ?? -1)
  exit(0)
}
try await Task.sleep(for: .seconds(20))
