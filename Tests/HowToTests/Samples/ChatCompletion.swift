import Endpoint

struct CompletionFailed: Error { let reason: String }

func makeModelClient(at server: String, key: String) throws -> EndpointClient {
  let transport = CurlTransport().retrying(RetryPolicy(maxAttempts: 5)) { _, response in
    let text = String(decoding: response.body, as: UTF8.self)
    if text.contains("insufficient_quota") { return .stop }
    return [429, 503, 529].contains(response.statusCode) ? .retry : .byPolicy
  }
  return try EndpointClient(baseURL: server, credentials: .bearer(key), transport: transport)
}

func complete(_ prompt: String, by api: EndpointClient, show: (String) -> Void) async throws {
  let stream = try await api.stream(
    "v1/chat/completions", method: .post,
    json: ["model": "small", "stream": true, "messages": [["role": "user", "content": prompt]]])
  for try await event in stream.serverSentEvents {
    if event.data == "[DONE]" { return }
    let chunk = try event.json(JSONValue.self)
    if let error = chunk["error"] { throw CompletionFailed(reason: "\(error)") }
    if let text = chunk["choices"]?[0]?["delta"]?["content"]?.string { show(text) }
  }
  throw CompletionFailed(reason: "the stream ended before [DONE]")
}
