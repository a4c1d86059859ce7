# shellcheck shell=bash
# A server for endpoint-mirror to mirror, and the variables that point the daemon at it.

# shellcheck source=scripts/lib/certificates.sh
source scripts/lib/certificates.sh

# list_page NUMBER FILE...
list_page() {
  local number=$1 name entries=()
  shift
  for name in "$@"; do
    entries+=("{\"name\":\"$name\",\"sha256\":\"$(sha256sum <"${scratch:?}/www/files/$name" | cut -c1-64)\"}")
  done
  (IFS=, && echo "[${entries[*]}]") >"$scratch/www/pages/$number.json"
}

# Puts a client's certificate and key in place at once, as Kubernetes does.
mount_identity() {
  mkdir -p "$scratch/secrets/$1"
  cp "$scratch/tls/$1.pem" "$scratch/secrets/$1/cert.pem"
  cp "$scratch/tls/$1.key" "$scratch/secrets/$1/key.pem"
  ln -s "$1" "$scratch/secrets/next"
  mv -T "$scratch/secrets/next" "$scratch/secrets/current"
}

start_demo_server() {
  local name
  make_authority ca
  for name in server alice bob; do issue "$name" ca; done
  mount_identity alice
  cp "$scratch/tls/ca.pem" "$scratch/secrets/"
  echo demo-secret >"$scratch/secrets/client-secret"
  mkdir -p "$scratch"/www/{files,pages}
  seq 1000 >"$scratch/www/files/numbers.txt"
  echo "Hello" >"$scratch/www/files/read me.txt"
  head -c 24000000 /dev/urandom >"$scratch/www/files/archive.bin"
  list_page 1 numbers.txt "read me.txt"
  list_page 2 archive.bin
  list_page 3
  base_port=$(free_ports)
  start_nginx Examples/demo-nginx.conf
}

# Prints the daemon's variables, for secrets that it sees at the given path.
demo_variables() {
  printf '%s\n' "MIRROR_SERVER=https://localhost:$base_port" MIRROR_CLIENT_ID=mirror \
    "MIRROR_CLIENT_SECRET_FILE=$1/client-secret" "MIRROR_TLS_TRUST=$1/ca.pem" \
    "MIRROR_TLS_IDENTITY_CERTIFICATE=$1/current/cert.pem" "MIRROR_TLS_IDENTITY_KEY=$1/current/key.pem"
}

# await_text FILE TEXT: waits up to 30 s for a line.
await_text() {
  local _
  for _ in {1..600}; do
    grep -qF -- "$2" "$1" 2>/dev/null && return
    sleep 0.05
  done
  die "never saw \"$2\" in $(basename "$1")"
}
