# shellcheck shell=bash
# Throwaway certificates. Each function works in $scratch/tls and makes NAME.pem and NAME.key.

in_tls_folder() {
  local output
  mkdir -p "${scratch:?}/tls"
  output=$(cd "$scratch/tls" && "$@" 2>&1) || die "$* failed: $output"
}

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)

make_authority() {
  local name=$1
  in_tls_folder openssl req -x509 "${new_key[@]}" -days 7 -subj "/CN=Endpoint test $name" \
    -keyout "$name.key" -out "$name.pem"
  : >"$scratch/tls/$name.index"
  cat >"$scratch/tls/$name.cnf" <<CONFIG
[ca]
default_ca = own
[own]
certificate = $name.pem
private_key = $name.key
database = $name.index
new_certs_dir = .
rand_serial = yes
default_md = sha256
default_days = 7
default_crl_days = 7
copy_extensions = copy
policy = any
[any]
commonName = supplied
CONFIG
}

# issue NAME AUTHORITY [ALTERNATIVE_NAMES [OPTIONS OF openssl ca]]
issue() {
  local name=$1 authority=$2 names=${3:-DNS:localhost,DNS:service.test,DNS:*.scripted.localhost,IP:127.0.0.1}
  shift $(($# < 3 ? $# : 3))
  in_tls_folder openssl req "${new_key[@]}" -subj "/CN=$name" -addext "subjectAltName=$names" \
    -keyout "$name.key" -out "$name.csr"
  in_tls_folder openssl ca -batch -notext -config "$authority.cnf" -in "$name.csr" -out "$name.pem" "$@"
}
