"""A network namespace with nothing but loopback, for Ray.

Ray opens ports that execute arbitrary code, and queries cloud metadata addresses even when
its usage statistics are off.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

from wser.errors import WserError

_UNSHARE = ["unshare", "--map-root-user", "--net"]
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1  # SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP
_REQUEST = struct.Struct("16sH22x")


def _call_flags_ioctl(request: int, interface: str, flags: int = 0) -> int:
    with socket.socket() as handle:
        response = fcntl.ioctl(handle, request, _REQUEST.pack(interface.encode(), flags))
    return _REQUEST.unpack(response)[1]


def is_isolated() -> bool:
    return [
        name for _, name in socket.if_nameindex() if _call_flags_ioctl(_GET_FLAGS, name) & _UP
    ] == ["lo"]


def wrap_in_network_namespace(command: list[str]) -> list[str]:
    """Return the command line that runs `command` in such a namespace."""
    if is_isolated():
        return command
    if not shutil.which("unshare") or subprocess.call(
        [*_UNSHARE, "true"], stderr=subprocess.DEVNULL
    ):
        raise WserError(
            "Ray requires a network namespace, and `unshare --map-root-user --net` fails "
            "here: allow it, use a container without a network, or use --transport zmq"
        )
    return [*_UNSHARE, sys.executable, "-m", "wser.simulation.isolation", *command]


if __name__ == "__main__":
    _call_flags_ioctl(_SET_FLAGS, "lo", _call_flags_ioctl(_GET_FLAGS, "lo") | _UP)
    os.execvp(sys.argv[1], sys.argv[1:])
