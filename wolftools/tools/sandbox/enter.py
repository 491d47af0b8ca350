"""The first program inside bubblewrap: `python -I -S enter.py SETTINGS COMMAND…`. It imports nothing of ours.

A read-only mount does not stop a connection to a Unix socket, and one may appear anywhere at any time. So the kernel is
told to refuse every socket that the command did not make itself. Before Linux 7.1 it can only refuse them all.

Everything in the sandbox dies with this process. So for a shell command it stays, as its supervisor.

Every command waits for it, so it does without `json` and `signal`, which load `re` and `enum`.
"""

import _signal as signal  # type: ignore[import-not-found]
import ctypes
import errno
import marshal
import os
import resource
import struct
import sys
import time

# What it reports to the caller, on the descriptor that SETTINGS name.
STARTED, LEFT_RUNNING = b"s", b"l"

_LIBC = ctypes.CDLL(None, use_errno=True)

# From linux/landlock.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
_PATH_BENEATH = 1

# From linux/seccomp.h and linux/filter.h. For each machine: its audit number, and that of the call `socket`.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
_IO_URING_SETUP = 425  # A ring makes sockets without the call.
_X32_CALLS = 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_AF_UNIX, _SET_SECCOMP, _FILTER_MODE = 1, 22, 2


def _call(function: str, *arguments: int | bytes) -> int:
    return int(getattr(_LIBC, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def refuse_outside_sockets() -> bool:
    handled = struct.pack("Q", _REFER | _RESOLVE_UNIX)
    if (ruleset := _call("syscall", _CREATE_RULESET, handled, len(handled), 0)) < 0:
        return False
    # Any ruleset forbids moving a file to another folder, unless it says otherwise.
    moving = struct.pack("=Qi", _REFER, os.open("/", os.O_RDONLY))
    if _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, moving, 0):
        return False
    return not _call("syscall", _RESTRICT_SELF, ruleset, 0)


def refuse_all_sockets() -> bool:
    """Pairs of sockets, as between a parent and its child, still work."""
    if os.uname().machine not in _MACHINES:
        return False
    machine, socket = _MACHINES[os.uname().machine]
    steps = [  # An operation, how many steps to skip if it holds and if not, and its operand.
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 8, machine),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 6, 0, _X32_CALLS),
        (_IF_EQUAL, 5, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 2, socket),
        (_LOAD, 0, 0, 16),
        (_IF_EQUAL, 1, 0, _AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _FAIL | errno.EACCES),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    return not _call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(steps), ctypes.addressof(program)))


def main() -> None:
    settings = marshal.loads(bytes.fromhex(sys.argv[1]))
    for descriptor in settings["namespaces"]:  # They led here, and are not for the command.
        os.close(descriptor)
    if not (refuse_outside_sockets() or refuse_all_sockets()):
        sys.exit("this kernel cannot keep a command from the machine's sockets")
    for path in settings["copied"]:
        with open(f"{path}.original", "rb") as original, open(path, "wb") as copy:
            copy.write(original.read())
    if size := settings["max_file_bytes"]:
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = size if most == resource.RLIM_INFINITY else min(size, most)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    report = settings["report"]
    os.set_inheritable(report, False)
    os.write(report, STARTED)
    if settings["linger"] is not None and (command := os.fork()):
        os._exit(_supervise(command, settings["linger"], report))
    if settings["linger"] is not None:
        os.setsid()
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM):  # These have been ignored so far.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(settings["folder"])
        os.environ["PWD"] = settings["folder"]
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"{sys.argv[2]} could not start in {settings['folder']}: {error.strerror}")


def _supervise(command: int, linger: float, report: int) -> int:
    """Pass on a request to end, and once the command has exited, wait a little for the rest of its group."""
    signal.signal(signal.SIGTERM, lambda *_: _signal_group(command, signal.SIGTERM))
    status = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    deadline = time.monotonic() + linger
    while _signal_group(command, 0):
        if time.monotonic() > deadline:
            os.write(report, LEFT_RUNNING)
            _signal_group(command, signal.SIGTERM)
            break
        time.sleep(0.002)
    return status if status >= 0 else 128 - status


def _signal_group(leader: int, number: int) -> bool:
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


if __name__ == "__main__":
    main()
