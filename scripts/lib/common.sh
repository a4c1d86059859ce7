# shellcheck shell=bash
# Shared by the scripts: packages, a scratch folder, and servers that end with the script.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$root" || exit 1
PATH=$PATH:/usr/sbin:/sbin
started_pids=()

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Installs the Debian packages that are missing, or prints the line that would.
need_packages() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null || {
    echo "This is not Debian or Ubuntu, so these are assumed to be present: $*" >&2
    return
  }
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null ||
      die "run this first: sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}"
    as_root=(sudo -n)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_from_conda_forge FOLDER PACKAGE...
install_from_conda_forge() {
  command -v micromamba >/dev/null || die "$2 comes from conda-forge: install micromamba"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
}

# Sets $scratch to a new folder. It is removed on exit, after the servers that were started have ended.
make_scratch() {
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/endpoint.XXXXXX")
  trap clean_up EXIT
  trap 'exit 130' INT TERM
}

clean_up() {
  local pid
  for pid in "${started_pids[@]}"; do stop "$pid"; done
  rm -rf "$scratch"
}

# Runs a command in the background, logging to $scratch/NAME.log, and sets $started to its process id.
start() {
  local name=$1
  shift
  "$@" >>"$scratch/$name.log" 2>&1 </dev/null &
  started=$!
  started_pids+=("$started")
}

# Waits for a process that the script started, forgets its id, and returns its status.
await_exit() {
  local index status=0
  wait "$1" 2>/dev/null || status=$?
  for index in "${!started_pids[@]}"; do
    [[ ${started_pids[index]} != "$1" ]] || unset 'started_pids[index]'
  done
  return $status
}

# Ends such a process, with TERM or the signal given.
stop() {
  kill "-${2:-TERM}" "$1" 2>/dev/null || true
  await_exit "$1" || true
}

is_listening() {
  (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Waits up to 20 s for the server that logs to NAME.log.
await_port() {
  local name=$1 port=$2 _
  for _ in {1..400}; do
    is_listening "$port" && return
    sleep 0.05
  done
  cat "$scratch/$name.log" >&2
  die "$name did not start on port $port"
}

# Prints the first of 30 free loopback ports in a row, below the kernel's ephemeral range.
free_ports() {
  local base port
  while true; do
    base=$((20000 + RANDOM % 400 * 30))
    for ((port = base; port < base + 30; port++)); do is_listening "$port" && continue 2; done
    echo "$base"
    return
  done
}

# Starts one nginx process from a template whose @N@ stands for port $base_port + N. Further
# arguments are a command to run it under.
start_nginx() {
  local template=$1 offset edits=(-e "s|@SCRATCH@|$scratch|g")
  shift
  for offset in {0..29}; do edits+=(-e "s|@$offset@|$((${base_port:?} + offset))|g"); done
  mkdir -p "$scratch/www"
  cp scripts/lib/nginx-paths.conf "$scratch/"
  sed "${edits[@]}" "$template" >"$scratch/nginx.conf"
  start nginx "$@" nginx -p "$scratch" -c nginx.conf -e stderr -g 'daemon off; master_process off; pid nginx.pid;'
  await_port nginx "$base_port"
}
