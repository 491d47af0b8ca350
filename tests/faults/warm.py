"""Running the commands' entry points in forks of one warm process, which saves starting Python for each.

Whatever a command starts itself, such as a tool or a worker, is a real new process.
"""

import json
import os
import resource
import select
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from support.forking import _become, _warm_up
from support.home import BIN, Home

HOOK = Path(__file__).with_name("hook")


class Warm:
    """`source` is a folder with another copy of the package, to run in the installed one's place."""

    def __init__(self, source=None):
        self.env = {"PYTHONPATH": str(source)} if source else {}
        self.socket, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        path = os.pathsep.join([*self.env.values(), str(Path(__file__).parents[1])])
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env={"PYTHONPATH": path, "LANG": "C.UTF-8"},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        self.socket.close()


class Forked:
    """As much of Popen as the campaign uses."""

    def __init__(self, warm, order):
        pipes = [os.pipe() for _ in range(3)]
        socket.send_fds(warm.socket, [json.dumps(order).encode()], [end for _, end in pipes])
        for _, end in pipes:
            os.close(end)
        self._out, self._err, self._status = (open(end, "rb", buffering=0) for end, _ in pipes)  # noqa: SIM115
        self.pid, self.returncode = int(self._status.readline()), None

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._status], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            with self._status:
                self.returncode = int(self._status.readline() or -9)
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def communicate(self, _stdin=None, timeout=None):
        printed = {self._out: b"", self._err: b""}
        while pipes := [pipe for pipe in printed if not pipe.closed]:
            if not (ready := select.select(pipes, [], [], timeout)[0]):
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            for pipe in ready:
                printed[pipe] += (piece := pipe.read(1 << 16))
                if not piece:
                    pipe.close()
        self.wait(timeout)
        return tuple(printed.values())


class WarmHome(Home):
    def __init__(self, folder, warm):
        super().__init__(folder)
        self._warm = warm
        self.env |= warm.env

    def start(self, *argv, env=None, **options):
        if options:
            return super().start(*argv, env=env, **options)
        return self._fork([[list(map(str, argv))]], env)

    def start_script(self, script, env=None, size_limit=None):
        return self._fork(_pipelines(script), env, size_limit)

    def sh(self, script, status=0):
        return self.finish(self.start_script(script), status=status)

    def _fork(self, pipelines, env, size_limit=None):
        order = {"pipelines": pipelines, "env": self.env | (env or {}), "cwd": str(self.cwd), "size_limit": size_limit}
        self._started.append(process := Forked(self._warm, order))
        return process


def _pipelines(script):
    """Plain words joined by | and && need no shell. Anything else gets one."""
    if set(script) & set("$`<>;*(~\n") or "||" in script:
        return [[["bash", "-o", "pipefail", "-c", script]]]
    pipelines = [[[]]]
    for word in shlex.split(script):
        if word == "&&":
            pipelines.append([[]])
        elif word == "|":
            pipelines[-1].append([])
        else:
            pipelines[-1][-1].append(word)
    return pipelines


def _lead(order, out, err, report):
    """What a shell would do, in a process group of its own."""
    os.setsid()
    os.write(report, b"%d\n" % os.getpid())
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    sys.dont_write_bytecode = True
    if order["size_limit"] is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (order["size_limit"],) * 2)
    status = 0
    for pipeline in order["pipelines"]:
        source, children = os.open(os.devnull, os.O_RDONLY), []
        for argv in pipeline:
            following, sink = (None, os.dup(out)) if argv is pipeline[-1] else os.pipe()
            if not (child := os.fork()):
                _run(argv, source, sink, err)
            children.append(child)
            os.close(source)
            os.close(sink)
            source = following
        for child in children:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or status
        if status:
            break
    os.write(report, b"%d\n" % status)


def _run(argv, *descriptors):
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
    os.closerange(3, 256)
    if not (argv[0].startswith("wolf") and (BIN / argv[0]).exists()):
        os.execvp(argv[0], argv)
    exec((HOOK / "sitecustomize.py").read_text(), {})
    _become(argv, ())


def _serve(orders):
    _warm_up()
    for name in import_module("wolftools.cli").COMMANDS:
        with suppress(ImportError):
            import_module(f"wolftools.cli.{name}")
    while orders in select.select([orders, sys.stdin], [], [])[0]:
        order, descriptors, *_ = socket.recv_fds(orders, 1 << 16, 3)
        if not os.fork():
            try:
                _lead(json.loads(order), *descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
