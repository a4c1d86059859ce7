@_exported import EndpointCache
@_exported import EndpointCore
@_exported import EndpointCurlEngine
@_exported import EndpointPolicies
@_exported import EndpointWebSocket
