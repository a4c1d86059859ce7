import Endpoint

func followJobs(_ api: EndpointClient, waitSeconds: Int = 300, handle: (JSONValue) -> Void) async throws {
  let patient = TransferOptions(timeouts: Timeouts(firstByte: .seconds(waitSeconds + 30), total: .never))
  var index: String?
  while true {
    let answer: EndpointResponse<JSONValue?> = try await api.get(
      "jobs", query: ["index": index, "wait": waitSeconds], options: patient)
    if let jobs = answer.payload { handle(jobs) }
    index = answer.headers["X-Index"] ?? index
  }
}
