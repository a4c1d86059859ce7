// swift-tools-version: 6.2
import PackageDescription

// Tests that need nginx or the like are built only for scripts/test, which starts those servers.
let hasServers: Bool = Context.environment["ENDPOINT_TEST_SERVERS"] != nil

func tests(_ name: String, dependencies: [Target.Dependency]) -> Target {
  .testTarget(
    name: name,
    dependencies: dependencies + ["TestSupport", "TestTraits"] + (hasServers ? ["ServerSupport"] : []),
    exclude: hasServers ? [] : ["WithServers"])
}

let package: Package = Package(
  name: "Endpoint",
  products: [
    .library(name: "Endpoint", targets: ["Endpoint"]),
    .library(name: "Endpoints", targets: ["Endpoints"]),
    .library(name: "EndpointsTesting", targets: ["EndpointsTesting"]),
    .library(name: "EndpointChecksums", targets: ["EndpointChecksums"]),
    .library(name: "EndpointSigning", targets: ["EndpointSigning"]),
    .executable(name: "endpoint-mirror", targets: ["endpoint-mirror"]),
  ],
  traits: [
    .trait(name: "SwiftLog", description: "Sends log entries to swift-log."),
    .trait(name: "Tracing", description: "Adds TracingObserver, for swift-distributed-tracing."),
    .trait(name: "Metrics", description: "Adds MetricsObserver, for swift-metrics."),
    .trait(name: "OpenAPI", description: "Adds OpenAPITransport, for clients from swift-openapi-generator."),
  ],
  dependencies: [
    .package(url: "https://github.com/apple/swift-log.git", from: "1.5.0"),
    .package(url: "https://github.com/apple/swift-distributed-tracing.git", from: "1.4.1"),
    .package(url: "https://github.com/apple/swift-metrics.git", from: "2.10.1"),
    .package(url: "https://github.com/apple/swift-openapi-runtime.git", from: "1.11.0"),
    .package(url: "https://github.com/apple/swift-http-types.git", from: "1.6.0"),
  ],
  targets: [
    .systemLibrary(name: "CCurl", path: "Modules/CCurl", providers: [.apt(["libcurl4-openssl-dev"])]),
    .systemLibrary(name: "CCrypto", path: "Modules/CCrypto", providers: [.apt(["libssl-dev"])]),
    .systemLibrary(name: "CLinux", path: "Modules/CLinux"),

    .target(
      name: "EndpointCore",
      dependencies: [
        "CLinux", .product(name: "Logging", package: "swift-log", condition: .when(traits: ["SwiftLog"])),
        .product(
          name: "Tracing", package: "swift-distributed-tracing", condition: .when(traits: ["Tracing"])),
        .product(name: "CoreMetrics", package: "swift-metrics", condition: .when(traits: ["Metrics"])),
        .product(
          name: "OpenAPIRuntime", package: "swift-openapi-runtime", condition: .when(traits: ["OpenAPI"])),
        .product(name: "HTTPTypes", package: "swift-http-types", condition: .when(traits: ["OpenAPI"])),
      ]),
    .target(name: "EndpointPolicies", dependencies: ["EndpointCore"]),
    .target(name: "EndpointCache", dependencies: ["EndpointCore"]),
    .target(name: "EndpointWebSocket", dependencies: ["EndpointCore", "CLinux"]),
    .target(name: "EndpointCurlEngine", dependencies: ["EndpointCore", "CCurl", "CLinux"]),
    .target(
      name: "EndpointTransport",
      dependencies: [
        "EndpointCore", "EndpointPolicies", "EndpointCache", "EndpointWebSocket", "EndpointCurlEngine",
      ]),
    .target(name: "Endpoint", dependencies: ["EndpointCore", "EndpointTransport"]),
    .target(name: "Endpoints", dependencies: ["EndpointCore", "EndpointTransport"]),
    .target(name: "EndpointsTesting", dependencies: ["EndpointCore", "EndpointTransport", "Endpoints"]),
    .target(name: "EndpointChecksums", dependencies: ["EndpointCore", "CCrypto"]),
    .target(name: "EndpointSigning", dependencies: ["EndpointCore", "EndpointPolicies", "CCrypto"]),

    .executableTarget(
      name: "endpoint-mirror", dependencies: ["Endpoint", "EndpointChecksums"],
      path: "Examples/endpoint-mirror"),
    .target(name: "BenchHarness", path: "Benchmarks/Harness"),
    .executableTarget(
      name: "bench-endpoint", dependencies: ["Endpoint", "BenchHarness"], path: "Benchmarks/Endpoint"),
    .executableTarget(
      name: "bench-urlsession", dependencies: ["BenchHarness"], path: "Benchmarks/URLSession"),
    .executableTarget(
      name: "bench-endpoint-smallest", dependencies: ["Endpoint"], path: "Benchmarks/Smallest"),

    .target(name: "TestSupport", dependencies: ["EndpointCore", "EndpointWebSocket"], path: "Tests/Support"),
    .target(name: "TestTraits", path: "Tests/Traits"),
    .target(name: "ServerSupport", dependencies: ["TestSupport"], path: "Tests/ServerSupport"),
    .target(name: "FuzzTargets", dependencies: ["EndpointTransport", "TestSupport"], path: "Tests/Fuzz"),
    .executableTarget(
      name: "endpoint-storm", dependencies: ["Endpoint", "ServerSupport"], path: "Tests/Storm"),
    .target(
      name: "Simulation", dependencies: ["Endpoint", "EndpointSigning", "EndpointsTesting", "TestSupport"],
      path: "Tests/Simulation"),
    .executableTarget(
      name: "endpoint-simulation", dependencies: ["Simulation"], path: "Tests/SimulationRunner"),
    .executableTarget(name: "endpoint-autobahn", dependencies: ["Endpoint"], path: "Tests/Autobahn"),
    tests(
      "EndpointTests", dependencies: ["Endpoint", "EndpointChecksums", "EndpointSigning", "FuzzTargets"]),
    tests("EndpointsTests", dependencies: ["Endpoints"]),
    .testTarget(
      name: "TestingKitTests",
      dependencies: ["Endpoint", "Endpoints", "EndpointsTesting", "TestSupport", "TestTraits"]),
    .testTarget(name: "HowToTests", dependencies: ["Endpoint", "TestSupport", "TestTraits"]),
    .testTarget(name: "SimulationTests", dependencies: ["Simulation", "TestTraits"]),
  ]
)
