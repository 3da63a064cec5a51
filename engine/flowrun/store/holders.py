"""Who holds a run, and whether that process still exists."""

import os
import socket
from functools import cache
from pathlib import Path


@cache
def this_machine() -> str:
    """Names the set of processes whose ids mean the same here. Containers may share a host name and not their pids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()


def is_held(now: float, machine: str, pid: int, held_until: float) -> bool:
    """A lease lapses with time; on this machine, also as soon as its process is gone."""
    if held_until < now:
        return False
    if os.name == "posix" and machine == this_machine():
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, PermissionError)  # it is another user's
    return True
