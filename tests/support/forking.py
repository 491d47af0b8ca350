"""Running the commands' entry points in forks of one warm process, for tests that try hundreds of inputs."""

import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from support.home import Done

SECONDS = 60
LAYERS = "cli service schedule workflows channels consolidation agent jobs turn context memory tools"
WARM = "httpx httpcore h11 yaml frontmatter croniter filelock jsonlines sqlite3 zoneinfo difflib encodings.idna"
# Root reads and writes whatever the permissions say, unless it gives that up.
AS_AN_ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


class Forking:
    def __init__(self, home):
        self.home = home
        self._process = home.start(
            *AS_AN_ORDINARY_USER,
            sys.executable,
            "-m",
            __name__,
            env={"PYTHONPATH": str(Path(__file__).parents[1])},
            stdin=subprocess.PIPE,
            stderr=None,
        )

    def attempt(self, *argv, stdin=""):
        self._process.stdin.write(json.dumps([list(map(str, argv)), stdin]).encode() + b"\n")
        self._process.stdin.flush()
        return Done(*json.loads(self._process.stdout.readline()))

    def run(self, *argv, stdin="", status=0):
        """As `Home.run`."""
        done = self.attempt(*argv, stdin=stdin)
        assert "Traceback" not in done.err and done.status in (0, 1, 2, 3), f"{argv!r:.300}\n{done.err}"
        assert status is None or done.status == status, f"{argv!r:.300}: exit {done.status}\n{done.err}"
        return done


def _warm_up():
    package = Path(import_module("wolftools").__file__).parent
    for layer in LAYERS.split():
        for path in sorted((package / layer).rglob("[!_]*.py")):
            if "mcp" not in path.parts:
                with suppress(ImportError):
                    import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    for name in WARM.split():
        import_module(name)
    gc.freeze()  # Or the collector would touch, and so copy, every page in each fork.


def _become(argv, streams):
    status = 1
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream.fileno(), number)
        signal.alarm(SECONDS)
        sys.argv = argv
        import_module(f"wolftools.cli.{argv[0].removeprefix('wolf-').replace('import', 'importing')}").main()
        status = 0
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _serve():
    _warm_up()
    for line in open(os.dup(0), "rb"):  # noqa: SIM115
        argv, stdin = json.loads(line)
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            os.pwrite(given.fileno(), stdin.encode("utf-8", "surrogateescape"), 0)
            if not (child := os.fork()):
                _become(argv, (given, out, err))
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            printed = [os.pread(file.fileno(), 1 << 26, 0).decode(errors="replace") for file in (out, err)]
        print(json.dumps([status, *printed]), flush=True)


if __name__ == "__main__":
    _serve()
