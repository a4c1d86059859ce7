# shellcheck shell=bash
# The builds of libcurl that the tests run on. Each is unpacked under .build/libcurl, and none is installed
# into the system. Delete that folder to get the newest again.

# shellcheck source=scripts/lib/debian.sh
source scripts/lib/debian.sh

libcurl_matrix=(7.81 debian-12 8.5 8.9 debian-13 8.16 8.17 debian-testing newest)

# Sets $libcurl from a script's leading `--libcurl NAME`, and $libcurl_argument_count to the words that it took.
# shellcheck disable=SC2034
choose_libcurl() {
  libcurl=system libcurl_argument_count=0
  [[ ${1:-} == --libcurl ]] || return 0
  (($# > 1)) || die "--libcurl needs a version, or one of: ${libcurl_matrix[*]}"
  libcurl=$2 libcurl_argument_count=2
}

# Sets $libcurl_prefix to the folder of a build, which it fetches if need be.
install_libcurl() {
  libcurl_prefix=$PWD/.build/libcurl/$1
  [[ ! -e $libcurl_prefix/complete ]] || return 0
  rm -rf "$libcurl_prefix"
  echo "Fetching libcurl $1" >&2
  case $1 in
    debian-12) unpack_debian_package bookworm libcurl4 ;;
    debian-13) unpack_debian_package trixie libcurl4t64 ;;
    debian-testing) unpack_debian_package testing libcurl4t64 ;;
    gnutls) unpack_debian_package bookworm libcurl3-gnutls ;;
    newest) unpack_conda_package libcurl ;;
    [78].[0-9]*) unpack_conda_package "libcurl=$1" ;;
    *) die "unknown libcurl $1. Give a version, or one of: ${libcurl_matrix[*]}" ;;
  esac
  touch "$libcurl_prefix/complete"
}

# conda-forge's builds have no built-in CA folder, so only Debian's show faults of trust.
unpack_conda_package() {
  install_from_conda_forge "$libcurl_prefix" "$1"
}

# unpack_debian_package SUITE PACKAGE
unpack_debian_package() {
  unpack_debian_packages "$libcurl_prefix" "$1" "$(dpkg --print-architecture)" "$2"
}

# bind_to_libcurl NAME EXECUTABLE: sets $bound to a copy of the executable that loads that build.
#
# The paths go into the copy and not into the environment, so that the tools which a test starts keep the
# system's libraries, while a test that starts its own executable again keeps these.
bind_to_libcurl() {
  local name=$1 executable=$2 library loader folders
  bound=$executable
  [[ $name != system ]] || return 0
  need_packages patchelf binutils
  install_libcurl "$name"
  bound=${scratch:?}/libcurl-$name/${executable##*/}
  install -D "$executable" "$bound"
  library=$(find "$libcurl_prefix" -name 'libcurl*.so.4' -print -quit)
  loader=$(find "$libcurl_prefix" -name 'ld-linux*.so.*' -type f -print -quit)
  ln -sf "$library" "${bound%/*}/"
  folders=${bound%/*}:${library%/*}${loader:+:${loader%/*}}
  patchelf --force-rpath --set-rpath "$folders:$(patchelf --print-rpath "$executable")" "$bound"
  if [[ -n $loader ]]; then
    patchelf --set-interpreter "$loader" "$bound"
    # The parts of glibc must be of one version, and Swift's libraries would find the system's.
    patchelf --add-needed libm.so.6 "$bound"
  fi
  [[ $name != gnutls ]] || prefer_library "${library##*/}"
  [[ $(LD_TRACE_LOADED_OBJECTS=1 "$bound" 2>&1) == *"${bound%/*}/${library##*/}"* ]] ||
    die "${executable##*/} did not pick libcurl $name up"
}

# bind_tests_to_libcurl NAME FOLDER: the same for the tests, and for the example daemon that they run.
bind_tests_to_libcurl() {
  bind_to_libcurl "$1" "$2/endpoint-mirror"
  bind_to_libcurl "$1" "$2/EndpointPackageTests.xctest"
}

# Has $bound take curl's functions from a library of another name, as if it had been linked with that.
prefer_library() {
  local symbol options=()
  for symbol in $(nm --dynamic --undefined-only "$bound" | grep -o 'curl_[a-z_]*'); do
    options+=(--clear-symbol-version "$symbol")
  done
  patchelf "${options[@]}" "$bound"
  patchelf --add-needed "$1" "$bound"
}
