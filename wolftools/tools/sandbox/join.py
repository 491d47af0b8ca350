"""Into a private network: `python -I -S join.py NAMESPACES CHANNEL [COMMAND…]`. It imports nothing of ours.

NAMESPACES is `new`, or the descriptors of a user and a network namespace, as in `5,6`. Only a process with one thread
can make or enter those. If CHANNEL is a socket's descriptor and not `-`, it gets both, and a socket from within.

Bubblewrap keeps the network that it finds, so no failure here may lead on to COMMAND.
"""

import ctypes
import os
import sys

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000  # From linux/sched.h.
_SET_FLAGS, _UP = 0x8914, 1  # From linux/sockios.h and linux/if.h.

_LIBC = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _make() -> None:
    import _socket  # Unlike `socket`, it takes no time to load.
    import fcntl

    user, group = os.getuid(), os.getgid()
    _check(_LIBC.unshare(_NEW_USER | _NEW_NETWORK))
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    request = b"lo".ljust(16, b"\0") + _UP.to_bytes(2, sys.byteorder).ljust(24, b"\0")
    any_socket = _socket.socket()
    fcntl.ioctl(any_socket.fileno(), _SET_FLAGS, request)


def _enter(user: int, network: int) -> None:
    for descriptor, kind in ((user, _NEW_USER), (network, _NEW_NETWORK)):
        _check(_LIBC.setns(descriptor, kind))


def _hand_over(channel: int) -> None:
    import _socket

    inside = _socket.socket()
    descriptors = [*(os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")), inside.fileno()]
    packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    _socket.socket(fileno=channel).sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])


def main(namespaces: str, channel: str, *command: str) -> None:
    try:
        if namespaces == "new":
            _make()
        else:
            _enter(*map(int, namespaces.split(",")))
        if channel != "-":
            _hand_over(int(channel))
        if command:
            os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"the project's network could not be set up: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
