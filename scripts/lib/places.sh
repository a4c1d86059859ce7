# shellcheck shell=bash disable=SC2034,SC2016
# The places of scripts/places. Each one changes some of these:
#
#   state       the folder that holds the mirror and the cache
#   launcher    the command that the daemon is started under
#   program     the daemon
#   variables   its environment
#   signal      the command that sends it the signal which follows
#   ordeal      what is done to it while it runs

# shellcheck source=scripts/lib/arm.sh
source scripts/lib/arm.sh

all_places=(hardened gvisor thin-proc nfs paused suse red-hat arm)
unit=$PWD/Examples/endpoint-mirror.service
service_user=61000
as_service=(setpriv --reuid "$service_user" --regid "$service_user" --clear-groups --bounding-set -all --no-new-privs)
undo=()

install_place() {
  case $1 in
    hardened) need_packages systemd python3-seccomp ;;
    gvisor) need_packages runsc jq ;;
    nfs) need_packages bindfs fuse3 ;;
    arm) build_for_arm --product endpoint-mirror ;;
    thin-proc | paused | suse | red-hat) ;;
    *) die "unknown place $1. There are: ${all_places[*]}" ;;
  esac
}

enter_place() {
  state=${scratch:?}/$1 program=("$scratch/endpoint-mirror") launcher=("${as_service[@]}")
  signal=(signal_daemon) ordeal=(true)
  install -d -o $service_user -g $service_user "$state"/{mirror,cache}
  mapfile -t variables < <(demo_variables "$scratch/secrets")
  variables+=("MIRROR_FOLDER=$state/mirror" "MIRROR_CACHE=$state/cache" MIRROR_RETRY_MAX_ATTEMPTS=2)
  "enter_${1//-/_}"
}

leave_place() {
  [[ -z ${daemon:-} || " ${started_pids[*]:-} " != *" $daemon "* ]] || { "${signal[@]}" KILL; await_exit "$daemon"; } || true
  ((${#undo[@]} == 0)) || "${undo[@]}" || true
  undo=()
}

signal_daemon() { kill "-$1" "${daemon:?}"; }

# preload NAME: adds the library that Tests/Fixtures/places/NAME.c makes.
preload() {
  gcc -shared -fPIC -Wall -Werror -o "$scratch/$1.so" "Tests/Fixtures/places/$1.c"
  variables+=("LD_PRELOAD=$scratch/$1.so")
}

unit_value() { sed -n "s/^$1=//p" "$unit"; }

check_unit() {
  local copy=$scratch/${unit##*/} complaints
  sed "s|^ExecStart=.*|ExecStart=${program[0]}|" "$unit" >"$copy"
  complaints=$(systemd-analyze verify "$copy" 2>&1 || echo "it failed")
  [[ -z $complaints ]] || die "the unit is faulty: $complaints"
  # The threshold is in tenths.
  systemd-analyze security --offline=true --threshold=15 "$unit" | tail -n 1 || die "the unit is too open"
}

# Makes a cgroup with the unit's limit on tasks, below our own where that can have one.
make_cgroup() {
  cgroup=/sys/fs/cgroup
  [[ ! -d $cgroup/pids ]] || cgroup+=/pids$(sed -n 's/^[0-9]*:pids://p' /proc/self/cgroup)
  cgroup+=/endpoint-$$.service
  mkdir "$cgroup"
  undo=(rmdir "$cgroup")
  unit_value TasksMax >"$cgroup/pids.max"
}

enter_hardened() {
  local status=0
  check_unit
  make_cgroup
  cp "$unit" Tests/Fixtures/places/filter-calls.py "$scratch/"
  launcher=(
    unshare --mount sh -ec '
      echo $$ >"$0/cgroup.procs"
      mount --bind "$1" "$1"
      mount -t proc -o subset=pid,hidepid=invisible proc /proc
      for point in $(findmnt --raw --noheadings --output TARGET); do
        [ "$point" = "$1" ] || mount -o remount,bind,ro "$point" 2>/dev/null || true
      done
      umask "$2"
      shift 2
      exec "$@"' "$cgroup" "$state" "$(unit_value UMask)"
    prlimit "--as=$(unit_value LimitAS | numfmt --from=iec)" "--nofile=$(unit_value LimitNOFILE)"
    "${as_service[@]}" /usr/bin/python3 "$scratch/filter-calls.py" "$scratch/${unit##*/}"
  )
  { "${launcher[@]}" chown $service_user "$state/mirror"; } 2>/dev/null || status=$?
  ((status == 128 + $(kill -l SYS))) || die "the filter does not kill for chown"
  if "${launcher[@]}" mktemp 2>/dev/null; then die "the root is writable"; fi
  ordeal=(check_tasks)
}

check_tasks() { grep -qx 'max 0' "$cgroup/pids.events" || die "the daemon ran into its limit on tasks"; }

# The host's network is that of our own namespace.
runsc() { command runsc --root "$scratch/runsc" --network host --ignore-cgroups "$@"; }

run_in_gvisor() {
  jq -n --arg scratch "$scratch" --arg path "PATH=$PATH" --argjson user $service_user --args '{
    ociVersion: "1.0.0", root: {path: "/", readonly: true},
    process: {args: $ARGS.positional, cwd: "/", env: [$path], user: {uid: $user, gid: $user}},
    mounts: [{type: "bind", source: $scratch, destination: $scratch, options: ["rw"]}]
  }' -- "$@" >"$scratch/config.json"
  runsc run --bundle "$scratch" mirror
}

enter_gvisor() {
  launcher=(run_in_gvisor) signal=(runsc kill mirror)
  [[ $(run_in_gvisor dmesg) == *gVisor* ]] || die "gVisor does not run here"
}

# Dispatch needs each thread's stat, and Foundation the link to the executable.
enter_thin_proc() {
  launcher=(
    unshare --mount sh -ec '
      mount -t tmpfs none /sys
      mount -t proc -o subset=pid proc /proc
      for folder in fd fdinfo net; do mount -c -t tmpfs none "/proc/$$/$folder"; done
      for file in cgroup limits maps statm status mounts mountinfo; do mount -c --bind /dev/null "/proc/$$/$file"; done
      exec "$@"' - "${as_service[@]}"
  )
}

# As under root_squash, the daemon is root and its files show as nobody's.
enter_nfs() {
  launcher=(env)
  mkdir "$scratch/export"
  mv "$state"/* "$scratch/export/"
  bindfs --force-user=65534 --force-group=65534 --chown-ignore --chgrp-ignore --xattr-none "$scratch/export" "$state"
  undo=(umount "$state")
  preload nfs-locks
}

enter_paused() {
  launcher=(throttle "${as_service[@]}") signal=(signal_throttled) ordeal=(pause_over_an_answer)
  variables+=(MIRROR_TIMEOUTS_FIRST_BYTE=3s)
}

# Lets a command run for a fifth of the time, and not at all while $state/pause exists.
throttle() {
  "$@" &
  echo $! >"$state/pid"
  while kill -STOP $! 2>/dev/null; do
    sleep 0.08
    [[ ! -e $state/pause ]] || continue
    kill -CONT $! 2>/dev/null || true
    sleep 0.02
  done
  wait $!
}

signal_throttled() { kill "-$1" "$(<"$state/pid")"; }

# The next round's first request is sent in time, and answered during a pause that outlasts its limit.
pause_over_an_answer() {
  kill -STOP "${nginx:?}"
  sleep 1.8
  touch "$state/pause"
  sleep 0.2
  kill -CONT "$nginx"
  sleep 4
  rm "$state/pause"
  expect "the mirror is complete"
}

# with_system_cas PATH: the test authority is the system's only one, in the file at that path under /etc.
with_system_cas() {
  mkdir "$state/etc"
  cp /etc/{hosts,nsswitch.conf,ld.so.cache} "$state/etc/"
  install -D -m 644 "$scratch/tls/ca.pem" "$state/etc/$1"
  launcher=(unshare --mount sh -ec 'mount --bind "$0" /etc && exec "$@"' "$state/etc" "${as_service[@]}")
  mapfile -t variables < <(printf '%s\n' "${variables[@]}" | grep -v MIRROR_TLS_TRUST)
  preload no-ca-paths
}

enter_suse() { with_system_cas ssl/ca-bundle.pem; }

enter_red_hat() { with_system_cas pki/tls/certs/ca-bundle.crt; }

# The service's user may not be able to reach the checkout, which holds the libraries.
enter_arm() {
  bind_to_arm endpoint-mirror
  launcher=(env) program=("$qemu" "${bound:?}")
}
