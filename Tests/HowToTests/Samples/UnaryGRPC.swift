import Endpoint

struct GRPCFailure: Error, Equatable { let status: Int, message: String }

func makeGRPCClient(at server: String) throws -> EndpointClient {
  let connection = ConnectionOptions(httpVersion: .cleartextHTTP2)
  return try EndpointClient(
    baseURL: server, headers: ["TE": "trailers"], options: TransferOptions(connection: connection))
}

/// Takes and returns the bytes of one Protocol Buffers message.
func call(_ method: String, with message: Data, on api: EndpointClient) async throws -> Data {
  func prefix(for count: Int) -> Data { [0] + withUnsafeBytes(of: UInt32(count).bigEndian) { Data($0) } }
  let body = RequestBody.data(prefix(for: message.count) + message, contentType: "application/grpc")
  let response = try await api.send(.post, "\(path: method)", body: body)
  // A call that fails at once has its status among the headers.
  let fields = response.trailers.isEmpty ? response.headers : response.trailers
  guard let status = fields["grpc-status"].flatMap({ Int($0) }) else {
    throw GRPCFailure(status: 2, message: "the response has no status")
  }
  guard status == 0 else {
    throw GRPCFailure(status: status, message: fields["grpc-message"]?.removingPercentEncoding ?? "")
  }
  let reply = Data(response.body.dropFirst(5))
  guard response.body.starts(with: prefix(for: reply.count)) else {
    throw GRPCFailure(status: 13, message: "the response is not one uncompressed message")
  }
  return reply
}
