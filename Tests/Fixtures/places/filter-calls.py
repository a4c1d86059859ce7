"""filter-calls.py UNIT COMMAND...: runs the command under the seccomp filters that systemd makes of the unit."""
import errno
import mmap
import os
import socket
import subprocess
import sys

import seccomp


def values(key: str) -> list[str]:
    with open(sys.argv[1]) as unit:
        return [line.strip().split("=", 1)[1] for line in unit if line.startswith(key + "=")]


def calls(names: list[str]) -> set[str]:
    found = {name for name in names if not name.startswith("@")}
    if groups := [name for name in names if name.startswith("@")]:
        listing = subprocess.check_output(["systemd-analyze", "syscall-filter", *groups], text=True)
        found |= calls([line.strip() for line in listing.splitlines() if line.startswith(" ") and "#" not in line])
    return found


allowed: set[str] = set()
for value in values("SystemCallFilter"):
    named = calls(value.lstrip("~").split())
    allowed = allowed - named if value.startswith("~") else allowed | named
killing = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
for call in allowed:
    if seccomp.resolve_syscall(seccomp.Arch.NATIVE, call) >= 0:
        killing.add_rule(seccomp.ALLOW, call)

refusing = seccomp.SyscallFilter(seccomp.ALLOW)
families = {getattr(socket, name) for value in values("RestrictAddressFamilies") for name in value.split()}
for family in set(range(64)) - families:
    refusing.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket", seccomp.Arg(0, seccomp.EQ, family))
if values("MemoryDenyWriteExecute") == ["yes"]:
    for call, mode in ("mmap", mmap.PROT_WRITE | mmap.PROT_EXEC), ("mprotect", mmap.PROT_EXEC):
        refusing.add_rule(seccomp.ERRNO(errno.EPERM), call, seccomp.Arg(2, seccomp.MASKED_EQ, mode, mode))

refusing.load()
killing.load()
os.execvp(sys.argv[2], sys.argv[2:])
