# shellcheck shell=bash
# Debian sid's Swift, which builds for arm64, and qemu-user to run the result. All of it stays under .build/sid.

# shellcheck source=scripts/lib/debian.sh
source scripts/lib/debian.sh

sid=$PWD/.build/sid
arm_products=$PWD/.build/arm/debug
# shellcheck disable=SC2034
qemu=$sid/usr/bin/qemu-aarch64

install_arm_toolchain() {
  local libraries=(swiftlang swiftlang-dev libcurl4-openssl-dev libssl-dev)
  [[ ! -e $sid/complete ]] || return 0
  rm -rf "$sid"
  unpack_debian_packages "$sid" sid "$(dpkg --print-architecture)" "${libraries[@]}" bash dash coreutils qemu-user
  unpack_debian_packages "$sid/arm" sid arm64 "${libraries[@]}"
  touch "$sid/complete"
}

# Swift Testing 6.2 cannot pass a value to a child process. So a copy of the tests is built, without those that do.
copy_tests_for_arm() {
  rm -rf "$sid/tests"
  cp -a Tests "$sid/tests"
  grep -rl processExitsWith "$sid/tests" |
    xargs perl -0pi -e 's/^  \@Test((?!\n  \}\n).)*processExitsWith[^\n]*\{\s*\[.*?\n  \}\n//gms'
}

# build_for_arm [OPTIONS OF swift build]: the checkout has the same path in the chroot, as tests read its files.
build_for_arm() {
  need_packages patchelf
  install_arm_toolchain
  ln -sfn usr/lib "$sid/arm/lib"
  mkdir -p "$sid$PWD"
  copy_tests_for_arm
  # Debian has the module _Testing_Foundation without its library.
  rm -rf "$sid/arm/usr/libexec/swift/lib/swift/linux/Testing.swiftcrossimport"
  cat >"$sid/arm.json" <<END
{
  "version": 1, "target": "aarch64-unknown-linux-gnu", "sdk": "/arm", "toolchain-bin-dir": "/usr/libexec/swift/bin",
  "extra-swiftc-flags": ["-sdk", "/arm", "-resource-dir", "/arm/usr/libexec/swift/lib/swift", "-use-ld=lld"],
  "extra-cc-flags": [], "extra-cpp-flags": []
}
END
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    mount -t proc proc "$0/proc"
    mount --rbind /dev "$0/dev"
    mount --bind "$PWD" "$0$PWD"
    mount --bind "$0/tests" "$0$PWD/Tests"
    PATH=/usr/libexec/swift/bin:$PATH exec chroot "$0" swift build --package-path "$PWD" --scratch-path "$PWD/.build/arm" \
      --destination /arm.json --disable-sandbox -Xswiftc -warnings-as-errors "$@"' "$sid" "$@"
}

# bind_to_arm NAME: sets $bound to a copy of that product which loads the arm64 libraries.
bind_to_arm() {
  local folder=$sid/arm/usr/lib/aarch64-linux-gnu
  bound=${scratch:?}/arm64/$1
  install -D "$arm_products/$1" "$bound"
  patchelf --set-interpreter "$folder/ld-linux-aarch64.so.1" "$bound"
  patchelf --force-rpath --set-rpath "$folder:$sid/arm/usr/libexec/swift/lib/swift/linux" "$bound"
  # Swift's libraries would look for these in the system's folders.
  patchelf --add-needed libstdc++.so.6 --add-needed libm.so.6 --add-needed libgcc_s.so.1 "$bound"
}

# emulate EXECUTABLE: sets $bound to a command that runs it under qemu, and so the child processes that it starts.
# The handler is registered in a user namespace, which needs Linux 6.7.
emulate() {
  # What an arm64 program has from byte 16 of its ELF header on.
  local handler=":arm64:M:16:\x02\x00\xb7\x00:\xfe\xff\xff\xff:$qemu:F"
  bound=$1.emulated
  cat >"$bound" <<END
#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf %s "\$0" >/proc/sys/fs/binfmt_misc/register
  exec "\$@"' '$handler' '$1' "\$@"
END
  chmod +x "$bound"
}
