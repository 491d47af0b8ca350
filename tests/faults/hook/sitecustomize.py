"""Loaded into every Python process of a faulted command, to strike at its Nth change to the disk.

The count is shared through a file, so it runs across child processes, and deleting that file lifts the fault.
"""

import errno
import os
import signal
import sys

KIND, _, REST = os.environ.get("FAULT", "").partition(" ")
NTH, _, COUNTER = REST.partition(" ")
TAKING_SPACE = ("open", "os.mkdir", "os.link")
OTHERS = ("os.rename", "os.remove", "os.rmdir", "subprocess.Popen", "sqlite3.connect", "socket.connect")


def strike(event, arguments):
    if event not in TAKING_SPACE and event not in OTHERS:
        return
    if event == "open" and not (arguments[2] & (os.O_WRONLY | os.O_RDWR) and str(arguments[0]).startswith(HOME)):
        return
    if event == "os.mkdir" and os.path.isdir(arguments[0]):
        return
    os.write(DESCRIPTOR, b".")
    count = os.lseek(DESCRIPTOR, 0, os.SEEK_CUR)
    if count < int(NTH) or not os.path.exists(COUNTER):
        return
    if KIND == "kill" and count == int(NTH):
        os.kill(os.getpid(), signal.SIGKILL)
    if KIND == "full" and event in TAKING_SPACE:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(arguments[0]))


if KIND and os.path.exists(COUNTER):
    HOME = os.environ["HOME"]
    DESCRIPTOR = os.open(COUNTER, os.O_WRONLY | os.O_APPEND)
    sys.addaudithook(strike)
