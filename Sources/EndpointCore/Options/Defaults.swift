/// What holds where no option is set.
package enum Defaults {
  package static var queue: Duration { .seconds(300) }
  package static var resolve: Duration { .seconds(10) }
  package static var connect: Duration { .seconds(10) }
  package static var tlsHandshake: Duration { .seconds(10) }
  package static var firstByte: Duration { .seconds(60) }
  package static var idle: Duration { .seconds(60) }
  /// Only for a load whose bodies are both in memory.
  package static var total: Nanoseconds { 300 * .second }
  /// Even a request that must not wait gives idle connections the time to make way.
  package static var shortestDescriptorWait: Nanoseconds { .second / 4 }
  package static var keepAlive: Duration { .seconds(30) }
  package static var maxIdleTime: Duration { .seconds(60) }
  package static var maxRedirects: Int { 10 }
  package static var maxBodyBytesInMemory: Int { 64 << 20 }
  package static var maxHeaderBytes: Int { 256 << 10 }
  package static var userAgent: String { "Endpoint-Swift" }
}
