@_exported import EndpointTransport
@_exported import Foundation
@_exported import FoundationNetworking

/// The ``Endpoint`` protocol, for a file that also imports the `Endpoint` module.
public typealias EndpointProtocol = Endpoint

/// The method of an endpoint.
public typealias HTTPMethod = RequestMethod
