import Endpoint

func dashboards(at server: String, password: String) async throws -> JSONValue {
  let api = try EndpointClient(baseURL: server, credentials: .basic(user: "ops", password: password))
  return try await api.get("api/search")
}
