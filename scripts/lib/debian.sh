# shellcheck shell=bash
# Debian's packages of any suite and architecture, unpacked into a folder and never installed.

# Prints the Debian mirror that apt is set to use. It fails on another distribution, such as Ubuntu.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$'
}

# unpack_debian_packages FOLDER SUITE ARCHITECTURE PACKAGE...: the packages with all that they need, glibc included.
unpack_debian_packages() {
  local folder=$1 suite=$2 architecture=$3 state=$1/apt mirror archive options
  mirror=$(debian_mirror) || die "$4 comes from Debian $suite, and apt has no Debian mirror"
  need_packages debian-archive-keyring
  mkdir -p "$state"/{lists/partial,archives/partial}
  : >"$state/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
  options=(
    -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::Etc::PreferencesParts=/dev/null -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)"
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
  )
  apt-get "${options[@]}" update >&2
  apt-get "${options[@]}" install --download-only --yes --no-install-recommends "${@:4}" >&2
  for archive in "$state"/archives/*.deb; do dpkg -x "$archive" "$folder"; done
  rm -rf "$state"
}
