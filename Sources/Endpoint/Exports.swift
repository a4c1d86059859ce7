@_exported import EndpointTransport
@_exported import Foundation
@_exported import FoundationNetworking

/// The ``Endpoint`` class, for a file that also imports `Endpoints`.
public typealias EndpointClass<Payload> = Endpoint<Payload>

/// The method of an endpoint.
public typealias EndpointHttpMethod = RequestMethod

/// A controller that needs no error type of your own. Start here.
public typealias EndpointClient = EndpointController<EndpointDefaultServerError>
