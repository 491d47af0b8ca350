"""One command's time in the sandbox, and what the model is told of it."""

import os
import re
import shutil
import socket
import sys
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wolftools.base.child import Child, wait_for_group
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.paths import one_look, real
from wolftools.base.remade import is_remade
from wolftools.base.text import head_and_tail, some_of
from wolftools.tools.gate.environment import harmless_variables
from wolftools.tools.gate.protected import SecretFiles
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.tools.sandbox.baseline import SET_ASIDE
from wolftools.tools.sandbox.bubblewrap import bubblewrap_command
from wolftools.tools.sandbox.engine import forget_engine, remembered_engine
from wolftools.tools.sandbox.enter import LEFT_RUNNING, STARTED
from wolftools.tools.sandbox.loopback import Loopback
from wolftools.tools.sandbox.plan import Network, Plan
from wolftools.tools.sandbox.programs import StagedPrograms
from wolftools.tools.sandbox.seatbelt import new_temporary_folder, seatbelt_command
from wolftools.tools.sandbox.survey import Survey
from wolftools.tools.sandbox.sweeper import Sweeper, doubt, sweep_after_the_killed
from wolftools.tools.sandbox.view import is_shown, view_of
from wolftools.tools.sandbox.watchdog import Replacements, Watchdog
from wolftools.workspace.hosts import LOOPBACK_NAMES
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import allowed_hosts

if TYPE_CHECKING:
    from wolftools.tools.sandbox.proxy import Proxy

MAX_PATHS_EXPLAINED = 200
MAX_SEARCHED_CHARACTERS = 50_000  # At each end of an output. The model is not shown the middle of a longer one.

# For text in lower case, which is searched several times as fast as with IGNORECASE.
_REFUSAL = re.compile(
    r"read-only file ?system|permission denied|operation not permitted|resource busy|network is unreachable"
    r"|could ?n.t (?:resolve|connect)|name resolution|name or service not known|connection refused|failed to connect"
    r"|can only add regular files|unsupported file type|gpg failed|readonly database|unable to open database"
    r"|e(?<!\we)(?:rofs|acces|notfound|ai_again|connrefused)\b"
)
_LOOPBACK = re.compile(r"\blocalhost\b|\b127\.0\.0\.1\b|\b0\.0\.0\.0\b|\[::1\]")
_MISSING = re.compile(r"no such file|not found|does not exist|e(?<!\we)noent\b|can(?:no|')t open")
_DENIED = re.compile(r"([^\s'\":]+)['\"]?: Permission denied")
_SEEING_THE_MACHINE = {"ps", "pgrep", "pidof", "top", "lsof", "ss", "netstat", "ip", "ifconfig", "who", "mount"}
_OWNERS_PROXY = ("http_proxy", "all_proxy")
# Otherwise bubblewrap would die of a request to end, and the command with it, before it could tidy up.
_IGNORING_TERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")
ASK_FOR_MORE = "call again with unconfined: true, which asks the owner"


class Sandbox:
    """It serves one program: `start` that, and `close` once it has ended."""

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        unkept: Collection[str],
        secrets: SecretFiles,
        unlinked: dict[str, set[int]] | None = None,
    ) -> None:
        with one_look():
            engine = remembered_engine(workspace)
        if not engine.program:
            raise WolfError(f'nothing ran: {workspace.config_file} sets "sandbox", but {engine.problem}')
        if plan.changes_project:
            sweep_after_the_killed(workspace)
        self._workspace, self._plan, self._pid = workspace, plan, 0
        self._survey = survey = Survey(plan, secrets, unkept, unlinked)
        self._view = view = view_of(plan, survey)
        self._temporary: Path | None = None
        self._sweeper: Sweeper | None = None
        self._replacements: Replacements | None = None
        self._loopback: Loopback | None = None
        self._proxy: Proxy | None = None
        self._staged: list[StagedPrograms] = []
        self._held = ExitStack()
        try:
            if plan.network:
                self._connect(plan.network)
            if sys.platform != "darwin":  # Seatbelt goes by names, so it refuses a new or a replaced file itself.
                at_risk = self._mounts_at_risk()
                read_only = [Path(plan.project)] if plan.project and plan.background else []
                if at_risk or read_only:
                    self._replacements = Replacements(at_risk, read_only)
                if plan.changes_project or survey.baseline.absent:
                    self._sweeper = Sweeper(workspace, survey.baseline)
        except (WolfError, OSError) as error:
            self._held.close()
            forget_engine(workspace)  # If it was the network, the next command does without.
            raise WolfError(f"nothing ran, since the sandbox could not be set up: {error}; or {ASK_FOR_MORE}") from None
        private = [str(path) for path, access in view.items() if access == "private"]
        private += [str(path) for path, access in view.items() if access == "cache" and engine.overlays][:1]
        writable = plan.writable + [str(staged.copy) for staged in self._staged]
        self.watchdog = Watchdog(workspace.config.confinement, writable, ["/dev", *private], self._replacements)
        self._engine, self._reported = engine, b""
        self._reports, self._reporting = socket.socketpair()  # A command could open a pipe again, through /proc.
        self._reports.setblocking(False)
        self.is_supervised = False

    def _connect(self, network: Network) -> None:
        self._loopback = loopback = self._held.enter_context(closing(Loopback(network.name)))
        if network.approved or allowed_hosts(self._workspace, Path(network.project)):
            from wolftools.tools.sandbox.proxy import Proxy  # Slow to import, and most projects allow no host.

            proxy = Proxy(self._workspace, network, loopback, background=self._plan.background)
            self._proxy = self._held.enter_context(closing(proxy))
        self._staged = [self._held.enter_context(closing(StagedPrograms(Path(name)))) for name in network.programs]

    def _mounts_at_risk(self) -> list[Path]:
        """Those over a real folder's entry, where the command could use whatever took its place."""
        hidden = [
            path for path, access in self._view.items() if access == "hidden" and is_shown(path.parent, self._view)
        ]
        guarded = [
            path for path, access in self._view.items() if access == "read" and self._plan.is_writable(path.parent)
        ]
        return hidden + guarded

    def start(
        self, argv: list[str], folder: Path, environment: dict[str, str], *, linger: float | None = None, **options: Any
    ) -> Child:
        """Start a program in it. With `linger`, what is left of its group once it exits gets that long to end."""
        if sys.platform == "darwin":
            self._temporary, self._reported = new_temporary_folder(), STARTED
            wrapper = seatbelt_command(self._plan, self._survey, self._view, self._temporary)
            child = Child([*wrapper, *argv], folder, environment, **options)
        else:
            report, most = self._reporting.fileno(), self.watchdog.max_file_bytes
            settings: Json = {"folder": str(folder), "linger": linger, "report": report, "max_file_bytes": most}
            copies = {staged.folder: staged.copy for staged in self._staged}
            if self._plan.network:
                # The owner's proxy is out of reach from here, and must not be tried for the project's own servers.
                ours = {name: value for name, value in environment.items() if name.lower() not in _OWNERS_PROXY}
                direct = ours | dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(LOOPBACK_NAMES))
                environment = direct | self._plan.network.variables | (self._proxy.variables if self._proxy else {})
            entering, namespaces = self._loopback.entering(self._engine) if self._loopback else ([], [])
            settings["namespaces"] = namespaces
            wrapper = bubblewrap_command(self._engine, self._plan, self._view, settings, entering, copies)
            if linger is not None:
                wrapper, self.is_supervised = [*_IGNORING_TERM, *wrapper], True
            child = Child([*wrapper, *argv], Path("/"), environment, pass_fds=[report, *namespaces], **options)
        self._pid = child.pid
        self.watchdog.start(child.pid)
        return child

    @property
    def has_started(self) -> bool:
        """Whether the set-up is over. If it never is, nothing has run."""
        return STARTED in self._read_reports()

    @property
    def failed_to_start(self) -> bool:
        return bool(self._pid) and not self.has_started

    @property
    def left_running(self) -> bool:
        return LEFT_RUNNING in self._read_reports()

    def _read_reports(self) -> bytes:
        with suppress(OSError):  # There is nothing new.
            self._reported += self._reports.recv(16)
        return self._reported

    def close(self) -> None:
        if self._pid:
            wait_for_group(self._pid)
        self.watchdog.close()
        self._held.close()
        self._read_reports()
        self._reports.close()
        self._reporting.close()
        if self._replacements:
            guarded = self._survey.by_name | self._survey.by_place
            doubt(self._workspace, [path for path in self._replacements.doubtful() if path in guarded])
        if self._sweeper:
            self._sweeper.close()
        if self._temporary:
            shutil.rmtree(self._temporary, ignore_errors=True)

    @property
    def may_have_leaked(self) -> bool:
        """Whether a secret lay open for a moment, so that no further output may be shown."""
        return any(self._view.get(path) != "read" for path in self.watchdog.replaced)

    @property
    def overstepped(self) -> bool:
        return bool(self.watchdog.reason or self._set_aside)

    @property
    def has_fetched(self) -> bool:
        return bool(self._proxy and self._proxy.has_fetched)

    @property
    def _set_aside(self) -> list[Path]:
        """A package works without the instructions that came with it, so an install has not failed for those."""
        undone = self._sweeper.undone if self._sweeper else []
        if self._plan.installs:
            return [path for path in undone if not any(is_remade(str(folder)) for folder in path.parents)]
        return undone

    def notes(self, line: ShellLine, output: str, *, failed: bool, only_looks: bool = False) -> str:
        """Lines to add to the output. `only_looks` means that a refusal in it is just text that was found."""
        notes = [f"the command was stopped: {self.watchdog.reason}"] if self.watchdog.reason else []
        if self._set_aside:
            names = some_of(list(map(str, self._set_aside)))
            way_out = f"; {ASK_FOR_MORE}" if self._plan.automatic else ""
            notes.append(f"the sandbox set aside {names} as *{SET_ASIDE}: it needs approval{way_out}")
        if self._plan.automatic:
            said = head_and_tail(output, 2 * MAX_SEARCHED_CHARACTERS, "").lower()
            refused = bool(_REFUSAL.search(said))
            complained = failed or refused or bool(_MISSING.search(said))
            notes += self._what_was_hidden(line.text, output[-4000:] if complained else "", failed)
            unreached = self._what_was_unreachable(line, said, failed or refused)
            notes += unreached or self._what_was_refused(line, refused, only_looks)
        for staged in self._staged:
            if staged.left_out:
                notes.append(
                    f"{some_of(staged.left_out)} could not be put in {staged.folder}, which is on PATH; "
                    f"use python -m, or {ASK_FOR_MORE}"
                )
        return "".join(f"\n[{note}]" for note in notes)

    def _what_was_unreachable(self, line: ShellLine, said: str, failed: bool) -> list[str]:
        notes = [f"{refusal}; or {ASK_FOR_MORE}" for refusal in self._proxy.refusals] if self._proxy else []
        # With -s, and in a pipe, curl fails without a word.
        may_have_failed = failed or not said.strip()
        could_not_write = "read-only file system" in said
        if self._loopback and may_have_failed and not could_not_write and _LOOPBACK.search(line.text):
            notes.append(
                "in the sandbox, localhost is the project's own, with only the servers that its confined commands have "
                f"started, and one may still be starting; for a port of the machine itself, {ASK_FOR_MORE}"
            )
        return notes

    def _what_was_hidden(self, command: str, complaints: str, failed: bool) -> list[str]:
        home, unsearched = self._survey.home, self._survey.unsearched
        looked_in = [folder for folder in unsearched if any(map(folder.is_relative_to, self._plan.searched))]
        missed: list[Path] = []
        said = re.findall(rf"(?:~|\$HOME|{re.escape(str(home))}|\.\.)/[^\s'\"`:;,()]+", f"{command}\n{complaints}")
        for name in list(dict.fromkeys(said))[:MAX_PATHS_EXPLAINED]:
            path = real(Path(self._plan.cwd, os.path.expanduser(name.replace("$HOME", "~"))))
            is_listed = path == home or str(path) in self._plan.frozen  # Such a folder is shown entry by entry.
            if os.path.exists(path) and not (is_listed or is_shown(path, self._view)):
                (missed if unsearched.isdisjoint((path, *path.parents)) else looked_in).append(path)
        denied = {os.path.basename(name) for name in _DENIED.findall(complaints)}  # Perhaps by a relative name.
        missed += [path for path, access in self._view.items() if access == "hidden" and path.name in denied]
        notes = []
        if looked_in:
            cause = "private or too large" if sys.platform == "darwin" else "too large"
            notes.append(
                f"the sandbox hid {some_of(sorted(map(str, looked_in)))}, as {cause} to check for secrets; "
                f"name the part that you need in the command, or {ASK_FOR_MORE}"
            )
        if missed:
            notes.append(
                f"the sandbox hides {some_of(list(map(str, dict.fromkeys(missed))))}; if it is needed, {ASK_FOR_MORE}. "
                "The owner can open a hidden entry of the home folder for good, in confinement.paths"
            )
        wanted = re.findall(r"\$\{?(\w+)", command)
        wanted += re.findall(r"\b[A-Z]+_[A-Z\d_]+\b", complaints) if failed else []
        given = harmless_variables(self._workspace, os.environ)
        if withheld := [name for name in dict.fromkeys(wanted) if name in os.environ and name not in given]:
            notes.append(
                f"the sandbox leaves out the variable {some_of(withheld)}; if it is needed, {ASK_FOR_MORE}. "
                "The owner can pass one for good, in confinement.variables"
            )
        return notes

    def _what_was_refused(self, line: ShellLine, refused: bool, only_looks: bool) -> list[str]:
        notes = []
        if refused and not only_looks:
            places = "the project less .git and AGENTS.md, " if self._plan.changes_project else ""
            if places and self._plan.background:
                places = "the project's ignored files and folders that exist (since it runs in the background), "
            unkept = some_of(sorted(map(str, self._survey.unkept)))
            unkept = f"It keeps {unkept} read-only, since undo could not restore that. " if unkept else ""
            notes.append(
                f"the sandbox may have stopped this: it has no network or secrets, and only {places}scratch/ "
                f"and $TMPDIR are writable. {unkept}If more is needed, {ASK_FOR_MORE}"
            )
        elif any(command.words[0] in _SEEING_THE_MACHINE for command in line.commands if command.words):
            notes.append(f"the sandbox shows only its own processes, mounts and network; for more, {ASK_FOR_MORE}")
        for cache, access in self._view.items():
            is_named = f"{str(cache).removeprefix(str(self._survey.home))}/" in line.text
            if access in ("cache", "private") and is_named and not only_looks:
                return [*notes, f"in the sandbox, writes to {cache} do not last; to keep them, {ASK_FOR_MORE}"]
        return notes
