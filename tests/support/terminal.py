"""A command on a real pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import termios
import time


class Terminal:
    def __init__(self, home, *argv, env=None, columns=120):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
        self.process = home.start(
            *argv,
            env={"TERM": "xterm-256color"} | (env or {}),
            stdin=slave,
            stdout=slave,
            stderr=slave,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self._output = b""
        self._seen = 0

    @property
    def text(self):
        return self._output.decode(errors="replace")

    def _read(self, deadline):
        assert time.monotonic() < deadline, f"timed out; the terminal shows:\n{self.text}"
        if not select.select([self._master], [], [], 0.1)[0]:
            return True
        try:
            data = os.read(self._master, 65536)
        except OSError:
            data = b""
        self._output += data
        return bool(data)

    def read_on(self):
        self._read(time.monotonic() + 1)

    def expect(self, text, seconds=30):
        """Wait for `text` to appear after whatever was last expected."""
        deadline = time.monotonic() + seconds
        while (found := self._output.find(text.encode(), self._seen)) < 0:
            assert self._read(deadline), f"ended without {text!r}; the terminal shows:\n{self.text}"
        self._seen = found + len(text.encode())

    def send(self, keys):
        os.write(self._master, keys.encode())

    def finish(self, seconds=30):
        deadline = time.monotonic() + seconds
        while self._read(deadline):
            pass
        os.close(self._master)
        assert "Traceback" not in self.text, self.text
        return self.process.wait(seconds)
