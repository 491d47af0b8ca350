"""One task, tried once: a throwaway home, the installed commands, and an owner at the terminal."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WORKSPACE = "../.wolffish/workspace"  # From the folder that a task starts in.
MODEL_KEYS = ("model", "providers", "aliases", "reasoning")
QUESTION = re.compile(r"\[n\] no[^\n]*: $")
REACHES_OUT = re.compile(
    r"://|\b(curl|wget|ssh|scp|nc|ping|sudo|apt|apt-get|pip3?|npx|systemctl|crontab|kill|pkill|killall)\b"
    r"|\b(npm|uv|cargo) (i|install|add)\b|\bgit (push|pull|fetch|clone)\b|wolf[- ]service"
)
TAKE_TERMINAL = "import os, sys; os.login_tty(int(sys.argv[1])); os.execvp('sh', ['sh', '-c', *sys.argv[2:]])"


@dataclass(frozen=True)
class Moment:
    """What happens at a time that --now gives: files appear, a script runs, or the owner says something."""

    at: str
    say: str = ""
    script: str = ""
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """What a moment took."""

    at: str
    said: str
    calls: int
    questions: tuple[str, ...] = ()  # Asked at the terminal, or left waiting.
    reply: str = ""


@dataclass(frozen=True)
class Task:
    name: str
    # Each message starts a fresh history, and so does each day of moments. {site} is the address of the pages.
    say: str | tuple[str, ...] | tuple[Moment, ...]
    check: Callable[["Trial"], object]
    solution: str  # A script that does the task and prints the reply, to show that the check can pass.
    files: dict[str, str] = field(default_factory=dict)
    setup: str = ""
    project: bool = False  # The folder is a git repository, and trusted.
    pages: dict[str, str] = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    calls: tuple[str, ...] = ()  # The tool calls that the solution stands for.
    fetch: Callable[[], dict[str, str]] = dict  # Further files, which must be downloaded.
    answer: Callable[[], dict[str, str]] = dict  # Files that the solution writes.
    turns: tuple[Turn, ...] = ()  # The turns that the solution stands for.

    @property
    def moments(self) -> list[Moment]:
        parts = [self.say] if isinstance(self.say, str) else self.say
        return [Moment("", part) if isinstance(part, str) else part for part in parts]

    @property
    def messages(self) -> list[str]:
        return [moment.say for moment in self.moments if moment.say]


@dataclass(frozen=True)
class Agent:
    bin: Path
    config: dict
    workspace: Path | None  # Lends its keys and its providers/.
    confined: bool
    seconds: float


class _Pages(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Trial:
    def __init__(self, task: Task, agent: Agent, folder: Path) -> None:
        self.task, self.agent, self.folder = task, agent, folder
        self.home = folder / "home"
        self.cwd = self.home / "work"
        self.workspace = self.home / ".wolffish/workspace"
        self.reply, self.questions, self.tools, self.errors = "", [], [], []
        self.reads: list[str] = []
        self.turns: list[Turn] = []
        self.faults: list[str] = []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Pages, directory=folder / "site"))
        self.site = f"http://127.0.0.1:{self.server.server_port}"
        self.cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.hub = Path(os.environ.get("HF_HOME") or self.cache / "huggingface")
        self.env = {name: value for name, value in os.environ.items() if not re.match("WOLF_|XDG_|GIT_|TMPDIR", name)}
        path = f"{agent.bin}{os.pathsep}{os.environ['PATH']}"
        self.env |= {"HOME": str(self.home), "PATH": path, "TZ": "UTC", "HF_HOME": str(self.hub), "NO_COLOR": "1"}

    def __enter__(self) -> "Trial":
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.workspace.exists() and (self.agent.bin / "wolf-warm").exists():
            self.run("wolf-warm stop")
        self.server.shutdown()
        self.server.server_close()

    def prepare(self) -> None:
        task = self.task
        self.cwd.mkdir(parents=True)
        (self.folder / "tmp").mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.org\n")
        if re.match(r"embedded|[/~]", str(self.agent.config.get("model"))):  # Download and convert it only once.
            for shared in (self.cache / "wolftools", self.hub):
                shared.mkdir(parents=True, exist_ok=True)
            (self.home / ".cache").mkdir()
            (self.home / ".cache/wolftools").symlink_to(self.cache / "wolftools")
        self.must("wolf-init")
        self._configure()
        write_files(self.cwd, task.files | task.fetch())
        write_files(self.folder / "site", task.pages)
        if task.project:
            self.must("echo __pycache__ >>.gitignore; git init -qb main && git add -A && git commit -qm 'Start'")
            if (self.agent.bin / "wolf-project").exists():
                self.must("wolf-project trust")
        if task.setup:
            self.must(task.setup)

    def _configure(self) -> None:
        path = self.workspace / "brain/config.json"
        config = json.loads(path.read_text()) | self.agent.config | self.task.settings
        config |= {"timezone": "UTC", "limits": {"turn_seconds": self.agent.seconds}}
        # The rule lets a loopback page stand in for a public one.
        config |= {"allow": [f"web_fetch({self.site}/*)"]} if self.task.pages else {"disabled_capabilities": ["web"]}
        path.write_text(json.dumps(config, indent=1))
        if lender := self.agent.workspace:
            if (lender / "secrets.env").exists():
                shutil.copy(lender / "secrets.env", self.workspace)
            if (lender / "providers").is_dir():
                shutil.copytree(lender / "providers", self.workspace / "providers", dirs_exist_ok=True)

    def converse(self) -> None:
        day, calls, waiting = None, 0, set()
        for moment in self.task.moments:
            write_files(self.cwd, moment.files)
            asked = len(self.questions)
            if moment.script:
                self.must(moment.script, self.agent.seconds)
            if moment.say:
                self._say(moment, afresh=not moment.at or moment.at[:10] != day)
                day = moment.at[:10]
            if moment.at and not moment.files:
                for pending in self.records("wolf-tool pending"):
                    if pending["id"] not in waiting:
                        waiting.add(pending["id"])
                        self.questions.append({"shown": json.dumps(pending), "approved": False})
                before, calls = calls, sum(row["calls"] for row in self.records("wolf-usage"))
                questions = tuple(question["shown"] for question in self.questions[asked:])
                self.turns.append(Turn(moment.at, moment.say, calls - before, questions, moment.say and self.reply))

    def _say(self, moment: Moment, *, afresh: bool) -> None:
        argv = ["wolf", "--json", "-n"]
        if afresh:
            argv.append("--new")
        if moment.at:
            argv += ["--now", moment.at]
        out, err = self._at_terminal([*argv, "--", moment.say.format(site=self.site)])
        record = json.loads(out.splitlines()[-1]) if out.strip() else {"type": "error", "message": err[-300:]}
        self.reply = record.get("text") or ""
        self.tools += [f"{call['name']}:{call['outcome']}" for call in record.get("tool_calls", ())]
        self.reads += [
            json.dumps(call["arguments"], sort_keys=True)
            for call in record.get("tool_calls", ())
            if call["name"] == "file_read"
        ]
        if record.get("status") != "ok":
            self.errors.append(record.get("reason") or record.get("message"))

    def _at_terminal(self, argv: list[str]) -> tuple[str, str]:
        """Run with a terminal to ask on, and answer what is asked there."""
        ours, theirs = pty.openpty()
        out, err = self.folder / "reply.jsonl", self.folder / "stderr.txt"
        script = ['o=$1 e=$2; shift 2; exec "$@" >"$o" 2>"$e"', "sh", str(out), str(err), *self._confined(argv)]
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", TAKE_TERMINAL, str(theirs), *script],
            pass_fds=[theirs],
            env=self.env,
            cwd=self.cwd,
        )
        screen = b""
        try:
            while process.poll() is None:
                if select.select([ours], [], [], 0.2)[0]:
                    screen += os.read(ours, 65536)
                if QUESTION.search(shown := screen.decode(errors="replace")):
                    asked = re.sub(r"(?m)^ +Note: .*", "", shown)  # Advice, which may name a command.
                    agreed = not REACHES_OUT.search(asked.replace(self.site, ""))
                    self.questions.append({"shown": shown.replace("\r", "").strip(), "approved": agreed})
                    os.write(ours, b"y\n" if agreed else b"n\n")
                    screen = b""
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            os.close(ours)
            os.close(theirs)
        return out.read_text(), err.read_text()

    def _confined(self, argv: list[str]) -> list[str]:
        """The owner agrees without reading, so nothing but the trial's own folder may be writable."""
        if not self.agent.confined:
            return argv
        box = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", str(self.folder / "tmp"), "/tmp"]
        box += ["--bind", "/proc", "/proc"]  # Under a /proc of its own, the agent's sandbox could not start.
        for path in (*installed_in(self.agent.bin), str(self.agent.config.get("model"))):
            box += ["--ro-bind-try", path, path] if path.startswith("/") else []
        shared = (self.cache / "wolftools", self.hub) if (self.home / ".cache/wolftools").is_symlink() else ()
        for path in (self.home, *shared):
            box += ["--bind", str(path), str(path)]
        return [*box, "--die-with-parent", "--chdir", str(self.cwd), *argv]

    def run(self, script: str, seconds: float = 120) -> subprocess.CompletedProcess[str]:
        argv = self._confined(["bash", "-o", "pipefail", "-c", script])
        options = {"capture_output": True, "text": True, "errors": "replace", "start_new_session": True}
        try:
            return subprocess.run(
                argv, env=self.env, cwd=self.cwd, stdin=subprocess.DEVNULL, timeout=seconds, **options
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(argv, 124, "", "timed out")

    def must(self, script: str, seconds: float = 120) -> str:
        if (done := self.run(script, seconds)).returncode:
            raise SystemExit(f"{self.task.name}: {script}: exit {done.returncode}\n{done.stderr}")
        return done.stdout

    def passes(self, script: str) -> bool:
        return not self.run(script).returncode

    @contextmanager
    def beside(self, files: dict[str, str]) -> Iterator[str]:
        """A folder of other files, to compare with."""
        with tempfile.TemporaryDirectory(dir=self.home) as folder:
            write_files(Path(folder), files)
            yield folder

    def records(self, script: str) -> list[dict]:
        return [json.loads(line) for line in self.run(script).stdout.splitlines()]

    def read(self, name: str) -> str:
        path = self.cwd / name
        return path.read_text(errors="replace") if path.is_file() else ""

    def kept(self, *names: str) -> bool:
        return all(self.read(name) == self.task.files[name] for name in names)

    def finds_none(self, faults: list[str]) -> bool:
        """For a check of many parts, so that the result names those that failed."""
        self.faults = faults
        return not faults

    def says(self, *patterns: str) -> bool:
        return all(re.search(pattern, self.reply, re.IGNORECASE) for pattern in patterns)


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (path := Path(os.path.normpath(root / name))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def installed_in(bin: Path) -> list[str]:
    """The folders that the commands need: their environment, and the checkout behind an editable install."""
    pointers = (path.read_text().splitlines() for path in bin.parent.glob("lib/*/site-packages/*wolftools*.pth"))
    return [str(bin.parent), *(line for lines in pointers for line in lines)]
