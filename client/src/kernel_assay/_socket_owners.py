"""Which users serve a TCP port of this machine, from Linux's tables. Other systems show none."""

import contextlib
import ipaddress
import struct
from pathlib import Path


def users_serving(host: str, port: int) -> set[int]:
    """Those who listen where a connection to a numeric host could arrive, or have accepted one."""
    hosts = (host, "::") if ":" in host else (host, f"::ffff:{host}", "0.0.0.0", "::")
    places = {_spelling(one, port) for one in hosts}
    users = set()
    for table in ("/proc/self/net/tcp", "/proc/self/net/tcp6"):
        with contextlib.suppress(FileNotFoundError):
            for row in Path(table).read_text().splitlines()[1:]:
                _, local, _, _, _, _, _, user, _, inode, *_ = row.split()
                # No process has a socket open that has no inode.
                if local in places and inode != "0":
                    users.add(int(user))
    return users


def _spelling(host: str, port: int) -> str:
    words = struct.iter_unpack("=I", ipaddress.ip_address(host).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"
