# shellcheck shell=bash
# The real servers that the tests talk to. Tests/Support/Fixtures.swift names the same ports.

# shellcheck source=scripts/lib/certificates.sh
source scripts/lib/certificates.sh

test_packages=(
  libcurl4-openssl-dev libssl-dev ca-certificates curl openssl nginx-light libnginx-mod-stream tinyproxy-bin
  microsocks python3-httpbin python3-websockets brotli zstd iproute2 nftables docker-registry
)

make_test_certificates() {
  local name
  make_authority ca
  make_authority other-ca
  for name in server revoked alice bob; do issue "$name" ca; done
  for name in stranger other-server; do issue "$name" other-ca; done
  issue wrong-host ca DNS:elsewhere.test
  issue expired ca "" -startdate 20200101000000Z -enddate 20200102000000Z
  in_tls_folder openssl ca -config ca.cnf -revoke revoked.pem
  in_tls_folder openssl ca -config ca.cnf -gencrl -out ca.crl
  in_tls_folder openssl ocsp -issuer ca.pem -cert server.pem -no_nonce -reqout ocsp.request
  in_tls_folder openssl ocsp -index ca.index -CA ca.pem -rsigner ca.pem -rkey ca.key -ndays 7 \
    -reqin ocsp.request -respout server.ocsp
  in_tls_folder openssl pkey -in alice.key -aes256 -passout pass:sesame -out alice-encrypted.key
  in_tls_folder openssl ec -in alice.key -aes256 -passout pass:sesame -out alice-legacy.key
  in_tls_folder openssl pkcs12 -export -in alice.pem -inkey alice.key -passout pass:sesame -out alice.p12
  in_tls_folder sh -c 'cat server.pem ca.pem >chain.pem'
}

# These need more than the test servers, and are left out unless that has been provided.
separate_suites='NamespaceTests|OtherBackendTests|S3Tests'

# Unlike nginx, this server refuses a client certificate in the handshake.
start_strict_tls() {
  local port=$((${base_port:?} + $1)) tls=${scratch:?}/tls
  start "strict-$1" openssl s_server -quiet -www "${@:2}" -accept "127.0.0.1:$port" -cert "$tls/server.pem" \
    -key "$tls/server.key" -CAfile "$tls/ca.pem" -Verify 1 -verify_return_error
}

# It takes the tokens that registry.key has signed. Its challenge names a realm, which a test stands in for.
start_registry() {
  in_tls_folder openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=issuer -keyout registry.key -out registry.pem
  cat >"$scratch/registry.yml" <<END
version: 0.1
log: { level: error, accesslog: { disabled: true } }
storage: { inmemory: {} }
http: { addr: "127.0.0.1:$1" }
auth:
  token: { realm: "http://issuer.localhost/token", service: registry, issuer: issuer, rootcertbundle: "$scratch/tls/registry.pem" }
END
  start registry docker-registry serve "$scratch/registry.yml"
}

# An S3 store that checks signatures, from conda-forge. It is told not to look for updates.
start_minio() {
  local prefix=$PWD/.build/minio port=$((base_port + 25))
  [[ -x $prefix/bin/minio ]] || install_from_conda_forge "$prefix" minio-server
  start minio env MINIO_UPDATE=off MINIO_BROWSER=off MINIO_ROOT_USER=agent MINIO_ROOT_PASSWORD=open/sesame+1 \
    "$prefix/bin/minio" server --quiet --certs-dir "$scratch/minio-certificates" --address "127.0.0.1:$port" "$scratch/minio"
  await_port minio "$port"
  separate_suites=${separate_suites/|S3Tests/}
}

start_test_servers() {
  need_packages "${test_packages[@]}"
  make_scratch
  base_port=$(free_ports)
  make_test_certificates
  start_strict_tls 11 -tls1_2
  start_strict_tls 12 -tls1_3
  start_strict_tls 16 -tls1_3 -alpn h2
  printf '%s\n' "Listen 127.0.0.1" "Port $((base_port + 13))" "BasicAuth agent sesame" "LogLevel Error" \
    >"$scratch/tinyproxy.conf"
  start tinyproxy tinyproxy -d -c "$scratch/tinyproxy.conf"
  start microsocks microsocks -i 127.0.0.1 -p $((base_port + 14)) -u agent -P 'open sesame'
  start httpbin /usr/bin/python3 -m httpbin.core --host 127.0.0.1 --port $((base_port + 15))
  start websockets /usr/bin/python3 Tests/Fixtures/websocket-server.py $((base_port + 22))
  start unframed /usr/bin/python3 Tests/Fixtures/tls-server.py $((base_port + 27)) "$scratch"/tls/server.{pem,key}
  start_registry $((base_port + 24))
  start_nginx Tests/Fixtures/nginx.conf
  await_port strict-11 $((base_port + 11))
  await_port strict-12 $((base_port + 12))
  await_port strict-16 $((base_port + 16))
  await_port tinyproxy $((base_port + 13))
  await_port microsocks $((base_port + 14))
  await_port httpbin $((base_port + 15))
  await_port websockets $((base_port + 22))
  await_port unframed $((base_port + 27))
  await_port registry $((base_port + 24))
  export ENDPOINT_TEST_SERVERS=1 ENDPOINT_TEST_FOLDER=$scratch ENDPOINT_TEST_PORT=$base_port
  # A proxy of the caller's would take test traffic off this machine.
  unset http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
}

# Runs a built test executable, one test at a time.
run_suite() {
  local executable=$1
  shift
  timeout "${suite_seconds:-1500}" "$executable" --testing-library swift-testing --no-parallel --skip "$separate_suites" "$@"
}

# These keep a core busy, and would starve the others' timers if several ran at once.
busy_suites='DaemonLife|FlatMemory|HTTP2Post|Budget|Decoding|Simulation|Resume|Memory|Limit|Fairness|UserCode'

# run_suites EXECUTABLE [PATTERN TO SKIP [PATTERN TO KEEP]]: runs each suite in a process of its own, as many count
# descriptors or watch timers. The busy ones take turns, and beside them run two of the others, which mostly wait.
run_suites() {
  local executable=$1 skipped=$separate_suites${2:+|$2} logs suites busy status=0
  logs=$(mktemp -d "$scratch/suites.XXXXXX")
  suites=$("$executable" --testing-library swift-testing --list-tests | grep -vE "$skipped" | grep -E "${3:-.}" | sed 's|[/(].*||' | sort -u)
  run_each() {
    # shellcheck disable=SC2016
    xargs -P "$1" -n 1 sh -c '
      timeout 900 "$0" --testing-library swift-testing --no-parallel --skip "$1" --filter "^$3[/(]" >"$2/$3" 2>&1 ||
        { cat "$2/$3"; exit 1; }' "$executable" "$skipped" "$logs"
  }
  grep -E "$busy_suites" <<<"$suites" | run_each 1 &
  busy=$!
  grep -vE "$busy_suites" <<<"$suites" | run_each 2 || status=1
  wait "$busy" || status=1
  ((status == 0)) || return 1
  cat "$logs"/* | grep -aoE 'Test run with [0-9]+' | awk '{ count += $4 } END { print count " tests passed."; exit !count }'
}

# These tests need an executable that is bound to a libcurl with GnuTLS.
run_other_backend_suite() {
  timeout 300 "$1" --testing-library swift-testing --no-parallel --filter OtherBackendTests
}

# These tests rewire the network, so they get a private one.
run_namespace_suite() {
  local executable=$1 outer
  shift
  outer=$(readlink /proc/self/ns/net)
  unshare --map-root-user --net --mount true ||
    die "cannot make a network namespace here. Run as root, or in Docker with --privileged, or pass --no-namespaces."
  ENDPOINT_TEST_OUTER_NETWORK=$outer timeout 600 unshare --map-root-user --net --mount \
    "$executable" --testing-library swift-testing --no-parallel --filter NamespaceTests "$@"
}
