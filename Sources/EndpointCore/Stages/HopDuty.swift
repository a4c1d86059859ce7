/// Work that a decorator leaves for each hop that really goes out: below redirects, resumes and the cache.
package protocol HopDuty: Sendable {
  func prepare(_ request: inout TransportRequest) async throws
  func note(_ response: inout TransportResponse, to request: TransportRequest) async
}
