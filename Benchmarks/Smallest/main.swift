import Endpoint

// The least that a daemon does, for its start-up, memory and size: one request, and then a wait for its input to end.
let options: TransferOptions = TransferOptions(
  tls: TLSOptions(trust: .systemPlus(.file(CommandLine.arguments[2]))))
let api: EndpointClient = try EndpointClient(baseURL: CommandLine.arguments[1], options: options)
try await api.get("small.json")
FileHandle.standardOutput.write(Data("ready\n".utf8))
_ = readLine()
