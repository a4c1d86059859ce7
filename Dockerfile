ARG BUILD_IMAGE=swift:6.3-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS sources
RUN apt-get update \
  && apt-get install -y --no-install-recommends libcurl4-openssl-dev libssl-dev \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /endpoint
COPY . .

# A build may not make network namespaces. For those tests too: docker run --privileged IMAGE scripts/test
FROM sources AS test
RUN scripts/test --no-namespaces

FROM sources AS build
RUN swift build -c release --static-swift-stdlib --product endpoint-mirror \
  && install -s "$(swift build -c release --show-bin-path)/endpoint-mirror" /endpoint-mirror

FROM ${RUNTIME_IMAGE} AS runtime
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates libcurl4 \
  && apt-get clean && rm -rf /var/lib/apt/lists/* \
  && install -d -o 10001 -g 10001 /mirror
COPY --from=build /endpoint-mirror /usr/local/bin/
USER 10001:10001
ENV MIRROR_FOLDER=/mirror
VOLUME /mirror
ENTRYPOINT ["/usr/local/bin/endpoint-mirror"]
