"""A throwaway home folder in which tests run the installed commands."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from glob import escape, glob
from pathlib import Path

BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parents[2]


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def record(self):
        (only,) = self.records
        return only


class Home:
    def __init__(self, folder):
        self.path = folder.resolve() / "home"
        self.cwd = self.path / "project"
        self.cwd.mkdir(parents=True)
        self.workspace = self.path / ".wolffish/workspace"
        self._started = []
        # Bound but never listening, so that no test finds a real Ollama on this machine.
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        self.closed_url = f"http://127.0.0.1:{self._closed_port.getsockname()[1]}"
        self.env = {
            "HOME": str(self.path),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "OLLAMA_HOST": self.closed_url,
            "HF_ENDPOINT": self.closed_url,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._closed_port.close()
        for pid in self.helpers():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)  # What it holds follows it.
        for address in self._helper_addresses():
            Path(address["socket"]).unlink(missing_ok=True)

    def helpers(self):
        """The ids of the warm helpers that run for workspaces in or beside this home."""
        addresses = self._helper_addresses()
        return {each["pid"] for each in addresses if _is_held(Path(each["root"], "store/locks/warm.lock"))}

    def _helper_addresses(self):
        for place in ("*", "*/*", "home/*/*", "home/.wolffish/agents/*"):
            for file in glob(f"{escape(str(self.path.parent))}/{place}/store/warm/helper.json", include_hidden=True):
                with suppress(OSError, ValueError):
                    yield json.loads(Path(file).read_bytes())

    def start(self, *argv, env=None, **options):
        """Start a command in a session of its own, so that it has no terminal to ask on."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [str(part) for part in argv],
            env=self.env | (env or {}),
            start_new_session=True,
            **(defaults | {"cwd": self.cwd} | options),
        )
        self._started.append(process)
        return process

    def finish(self, process, stdin=None, status=0, timeout=120):
        """Wait for a started command. `status=None` accepts any; a traceback is never accepted."""
        out, err = process.communicate(stdin, timeout=timeout)
        done = Done(process.returncode, (out or b"").decode(), (err or b"").decode())
        assert "Traceback" not in done.err, done.err
        assert status is None or done.status == status, f"exit {done.status}\n{done.err}\n{done.out[:2000]}"
        return done

    def run(self, *argv, stdin=None, status=0, timeout=120, **options):
        """Run a command. `stdin` is text, bytes, a record or a list of records."""
        if isinstance(stdin, dict | list):
            stdin = "".join(json.dumps(r) + "\n" for r in (stdin if isinstance(stdin, list) else [stdin]))
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        data = stdin.encode() if isinstance(stdin, str) else stdin
        return self.finish(self.start(*argv, **options), data, status, timeout)

    def sh(self, script, **options):
        return self.run("bash", "-o", "pipefail", "-c", script, **options)

    def write(self, name, content):
        """Write a file, by its path in the workspace."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, pattern):
        """The text of every workspace file that matches a glob, joined."""
        return "".join(path.read_text(encoding="utf-8") for path in self.files(pattern))

    def files(self, pattern):
        return sorted(path for path in self.workspace.glob(pattern) if path.is_file())

    @property
    def config(self):
        return json.loads(self.read("brain/config.json"))

    def configure(self, **settings):
        self.write("brain/config.json", json.dumps(self.config | settings))


def _is_held(lock):
    try:
        with open(lock) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
