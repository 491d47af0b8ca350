"""The gate's view of a shell command: harmless only if it is parsed and every part only looks."""

import os
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from wolftools.base.paths import real
from wolftools.base.text import lazy_regex
from wolftools.tools import taint
from wolftools.tools.caller import Caller
from wolftools.tools.gate import project_files, protected, shell_git
from wolftools.tools.gate.file_access import keep_guests_out, named_path
from wolftools.tools.gate.rules import HOSTS, Findings, Rule, Weight
from wolftools.tools.gate.shell_history import git_command, new_branches, stages_of
from wolftools.tools.gate.shell_network import NetworkUse, missing, network_use
from wolftools.tools.gate.shell_programs import MACHINE_VIEW, Read, files_read
from wolftools.tools.gate.shell_reach import BRANCHING, STAGING, Needs, Reach, may_use_network, needs_of, reach_of
from wolftools.tools.gate.shell_syntax import (
    Command,
    NotUnderstood,
    ShellLine,
    SimpleCommand,
    names_in,
    parse,
    shallow,
    unquoted,
)
from wolftools.tools.sandbox import engine
from wolftools.tools.sandbox.marks import marks, network_name
from wolftools.workspace.job_copies import redirected
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import allowed_hosts, repository_of

MAX_FOLDERS = 8
MAX_MENTIONS = 200
MAX_LOOKS = 10_000

UNCONFINED = "unconfined: "  # Put before a commit that leaves the sandbox, so that `git commit *` does not cover it.

_HIDDEN = "file.hidden"
_SENDS_AFTER_TAINT = "it can send data out, and this turn has read outside text"
_LOCAL_PROGRAMS = ("cp", "mkdir", "mv", "rm", "rmdir", "touch")  # They change files, and can do no more.

# The start of a command that "always" offers to allow, as in `git commit *`.
# Nothing is listed whose arguments can be any program, address or file to destroy.
_PREFIX = lazy_regex(
    r"(?:git (?:add|branch|checkout|cherry-pick|commit|fetch|merge|mv|pull|push|restore|revert|stash|switch|tag)"
    r"|(?:npm|pnpm|yarn|bun) (?:run [\w:.-]+|add|audit|build|ci|install|outdated|test|update|view)"
    r"|cargo (?:add|bench|build|check|clippy|doc|fetch|fmt|test|update)|go (?:build|fmt|get|mod \w+|test|vet)"
    r"|(?:uv run |poetry run |python[\d.]* -m )?(?:black|mypy|pytest|ruff|tox|unittest)|uv (?:add|lock|sync)"
    r"|(?:uv |python[\d.]* -m )?pip3? (?:install|list|show)|(?:make|just)(?: \w[\w-]*)?"
    r"|gh (?:issue|pr|release|repo|run) (?:checks|comment|create|diff|list|status|view)"
    r"|(?:docker|podman) (?:compose )?(?:build|images|logs|ps)|kubectl (?:describe|get|logs)"
    r"|systemctl (?:--user )?(?:is-active|list-timers|list-units|status)|mkdir|ping|dig)(?= |\Z)"
)

# The product's own commands that change what the agent may do, each with its subcommands that only look.
_LOOKING = {
    "approve": "",
    "import": "",
    "chat": "",  # Its slash commands do all of these.
    "config": "get list models",
    "project": "list diff checkpoints",
    "tool": "list check run pending background stop new lint refresh",
}
_SETTLING = r"(?<![\w-])(?:approve|deny|pair|--yes|--allow|-[a-zA-Z]*y[a-zA-Z]*)(?![\w-])"
_COMMAND = lazy_regex(
    r"(?<!\bman )(?<!\bman \d )(?<!\bwhich )\bwolf(?:tools)?(?:-(?P<name>\w+))?(?![\w./-])(?=(?P<rest>[^;&|\n]{0,500}))"
)
_SHARED_OPTION = lazy_regex(r"\s+(?:(?:-[wa]|--workspace|--agent)[ =]?\S+|--json|--text)(?!\S)")

_ROOT = lazy_regex(r"/+(?:\.\.?/*)?|/\*\*?")  # Also a division, a comment's mark, or the end of a sed command.
_WALKS = lazy_regex(r"\b(?:[ef]?grep|rg|ag|find|fd|du|tree|ls|tar|zip|cp|rsync|cd)\b|walk|glob|dir", re.IGNORECASE)
_TAKE_NO_FOLDER = ("awk", "cut", "expr", "paste", "sed", "sort", "tr")


def examine_command(
    workspace: Workspace, text: str, cwd: str, caller: Caller, *, unconfined: bool = False, background: bool = False
) -> Findings:
    line = ShellLine(text)
    named_folder = named_path(cwd, caller.cwd)
    folder = real(named_folder)
    subject = text if folder == real(caller.cwd) else f"cd {shlex.quote(str(folder))} && {text}"
    findings = Findings(subject, "shell.harmless", "every part of it only looks", line=line)
    examination = _Examination(workspace, caller, named_folder, findings)
    examination.examine(line)
    findings.only_looks = not findings.concerns
    reach = Reach() if findings.only_looks else reach_of(line, folder)
    for path in list(dict.fromkeys(reach.written))[:MAX_MENTIONS]:
        if why := project_files.why_guarded_anywhere(workspace, path):
            findings.add(Weight.EXACT_RULE, "file.power", why)

    changed = [] if findings.only_looks else [folder, *reach.git.values(), *reach.written][:MAX_MENTIONS]
    for path in changed if caller.job_folder else ():
        if elsewhere := project_files.why_not_the_jobs(workspace, caller, path):
            findings.add(Weight.BLOCK, "job.original", elsewhere)

    findings.removed_first = reach.removed_first
    mode = workspace.config.sandbox
    findings.covering = examination.covering
    findings.covering_if_untainted = partial(examination.covering, ignoring_taint=True)
    if mode is True:
        _confine(findings)
        findings.covering = findings.covering_if_untainted = None
    elif mode and (unconfined or not examination.shows_only_names()) and engine.starts(workspace):
        use = None if unconfined or findings.only_looks else examination.network_use(line, reach)
        branches = None if background else examination.new_branches()
        needs = needs_of(
            workspace,
            reach,
            caller,
            folder,
            examination.secrets,
            examination.powerful,
            unconfined=unconfined,
            network_is_confined=bool(use),
            only_branches=branches is not None,
        )
        # A rule for git's part of the line must not stand in for the owner's word on its hosts.
        examination.weigh(needs, reach, branches, may_split=not (background or (use and use.hosts)))
        if use and findings.sandboxed:
            examination.weigh_network(use)
    if examination.grants_power:
        findings.add(Weight.APPROVAL, "shell.power", "it changes the config, trust, approvals or what is imported")
    if caller.guest:
        findings.add(Weight.ANY_RULE, "guest.files", "a guest asks to run a command")
    if findings.concerns and (mode == "auto" or project_files.trusted_project(workspace, caller)):
        findings.prefix = examination.prefix()
    return findings


def _confine(findings: Findings) -> None:
    findings.sandboxed, findings.rule, findings.reason = True, "sandbox", "it runs in the sandbox"
    findings.concerns = [concern for concern in findings.concerns if concern.weight == Weight.BLOCK]


def mentioned_paths(names: list[str], cwd: Path) -> list[Path]:
    """A guess at the files in a command that is not understood. It can only make the gate stricter."""
    return [named_path(name, cwd) for name in names[:MAX_MENTIONS] if len(name) < 250]


def names_to_search(line: ShellLine) -> list[str]:
    """Searching the whole disk for secrets is slow, so a lone slash counts only where it may be a folder."""
    if any(map(_ROOT.fullmatch, line.names)) and not any(map(_may_name_root, line.commands)):
        return [name for name in line.names if not _ROOT.fullmatch(name)]
    return line.names


def _may_name_root(command: SimpleCommand) -> bool:
    program, *arguments = command.words or [""]
    words = [token.value for token in command.tokens if token.kind == "word"]
    operands = [word for word in arguments if not word.startswith("-")]
    has_pattern_option = any(re.match(r"-\w*[ef]|--(?:reg|file)", word) for word in arguments)
    if program in ("grep", "rg") and operands and not has_pattern_option:
        words.remove(operands[0])
    if program not in _TAKE_NO_FOLDER and any(_ROOT.fullmatch(re.sub(r"^[\w-]+=", "", word)) for word in words):
        return True
    documents = [token.text for token in command.tokens if token.kind == "document"]
    script_lines = "\n".join(words + documents).split("\n")
    return any(_WALKS.search(text) and any(map(_ROOT.fullmatch, ShellLine(text).names)) for text in script_lines)


def grants_power(text: str) -> bool:
    """`text` is a command less its quotes. The name counts anywhere, since `env` or `sh -c` may stand before it."""
    for match in _COMMAND.finditer(text):
        words = _SHARED_OPTION.sub("", match["rest"]).split()
        name = match["name"] or (words.pop(0) if words else "")
        if words in (["--help"], ["-h"], ["--version"]):
            continue
        if name in _LOOKING and not (words and words[0] in _LOOKING[name].split()):
            return True
        if re.search(_SETTLING, match["rest"]) or (name == "inbox" and set(words) - {"--count"}):
            return True
    return False


class _Examination:
    def __init__(self, workspace: Workspace, caller: Caller, folder: Path, findings: Findings) -> None:
        self._workspace = workspace
        self._caller = caller
        self._findings = findings
        self.secrets = protected.SecretFiles(workspace, caller.cwd if workspace.config.sandbox else None)
        findings.secrets = self.secrets
        self.powerful = protected.ProtectedFiles(workspace)
        self._outside_text = protected.OutsideText(workspace)
        self._tainted = taint.is_tainted(caller)
        self._secret(self.secrets.why(folder))
        self._folders = {real(folder)}  # Wherever the shell may be by now.
        self._done: set[object] = set()  # What has been looked at, so that repeating it costs nothing.
        self._unknown: list[Command] | None = None  # The parts that are not harmless; None if it was not parsed.
        self._automatic = workspace.config.sandbox == "auto"
        self._reads_content = False
        self._searches = False
        self._reads_outside_text = False
        self._history_holds_secret = False  # No mount can hide that.
        self.grants_power = False

    def examine(self, line: ShellLine) -> None:
        self._findings.spellings.append(unquoted(line.text))
        try:
            commands = parse(line)
        except NotUnderstood as reason:
            self._not_harmless(line.text, line.names, reason)
            return
        self._unknown = []
        self._findings.spellings += [" ".join(word.text for word in command.words) for command in commands]
        # After `cd x && …`, the rest runs in x or not at all, unless a `;` or `||` comes later.
        chained = all(command.after in ("", "&&", "|") for command in commands)
        for command, following in zip(commands, [*(c.after for c in commands[1:]), ""], strict=True):
            try:
                if command.words[0].text == "cd":
                    self._change_folder(command, certain=chained and "|" not in (command.after, following))
                else:
                    self._examine_part(command)
            except NotUnderstood as reason:
                self._unknown.append(command)
                self._not_harmless(command.source, names_in(command.tokens), reason)

    def shows_only_names(self) -> bool:
        """`ps`, `df` or `ls` would describe the sandbox instead of the machine, and have no file's content to give."""
        return self._findings.only_looks and not self._reads_content and not self._caller.guest

    def new_branches(self) -> list[str] | None:
        """None unless it makes or switches branches in the trusted project, in ways that undo takes back."""
        parts = [part for part in self._unknown or [] if git_command(part) in BRANCHING]
        if not parts or len(self._folders) != 1:
            return None
        project, (folder,) = project_files.trusted_project(self._workspace, self._caller), self._folders
        repository = repository_of(folder)
        if not (project and repository and repository.is_relative_to(project) and shell_git.runs_only_git(folder)):
            return None
        return new_branches(parts, repository, project)

    def weigh(self, needs: Needs, reach: Reach, branches: list[str] | None, *, may_split: bool) -> None:
        """Let the sandbox stand in for the parser's concerns, unless the command needs to leave it."""
        findings, project = self._findings, project_files.trusted_project(self._workspace, self._caller)
        if needs.escape:
            # Leaving the sandbox says more than naming a hidden entry does, but only an exact rule covers that.
            hidden = replace(needs.escape, weight=Weight.EXACT_RULE)
            findings.concerns = [needs.escape, *(hidden if c.rule == _HIDDEN else c for c in findings.concerns)]
            findings.outside |= bool(reach.network)
            if reach.network and self._tainted:
                findings.add(Weight.EXACT_RULE, taint.RULE, _SENDS_AFTER_TAINT)
            if "commit" in reach.git:
                findings.subject = UNCONFINED + findings.subject
                self._unknown = self._unknown and [
                    replace(part, source=UNCONFINED + part.source) if git_command(part) == "commit" else part
                    for part in self._unknown
                ]
        elif needs.repository or not self._history_holds_secret:
            harmless = findings.only_looks
            kept = findings.concerns if self._caller.guest else None
            _confine(findings)
            findings.concerns = kept or findings.concerns
            findings.only_looks, findings.outside = self._unknown == [], self._reads_outside_text
            findings.reads_named_only = harmless and not self._searches
            findings.repository = needs.repository
        if needs.repository:
            trusted = project and needs.repository.is_relative_to(project)
            if self._unknown and trusted and all(map(shell_git.runs_only_git, self._folders)):
                findings.branches = branches or []
                if may_split and findings.line and len(self._folders) == 1:
                    findings.stages = stages_of(parse(findings.line), self._unknown, *self._folders)
                unasked = STAGING if branches is None else (*STAGING, *BRANCHING)
                left = [part for part in self._unknown if git_command(part) not in unasked]
                self._unknown = [part for part in left if git_command(part)] if findings.stages else left
            if self._unknown != []:
                findings.add(Weight.ANY_RULE, "sandbox.git", f"it writes to the history of {needs.repository}")
        root = project_files.trustable(self._workspace, self._caller) if findings.concerns else None
        if root and not (reach.network or reach.beyond) and all(real(p).is_relative_to(root) for p in reach.written):
            findings.trustable = root

    def network_use(self, line: ShellLine, reach: Reach) -> NetworkUse | None:
        """None if it has no loopback to share, or needs more than that and the proxy."""
        workspace, project = self._workspace, project_files.trusted_project(self._workspace, self._caller)
        if not (project and network_name(workspace, self._caller) and engine.remembered_engine(workspace).loopback):
            return None
        environment = os.environ | redirected(workspace, project, os.environ)
        return network_use(line, reach.network_commands, project, allowed_hosts(workspace, project), environment)

    def weigh_network(self, use: NetworkUse) -> None:
        findings, workspace = self._findings, self._workspace
        project, name = project_files.trusted_project(workspace, self._caller), network_name(workspace, self._caller)
        assert project and name
        findings.network, findings.new_hosts = use, missing(use.hosts, allowed_hosts(workspace, project))
        if findings.new_hosts:
            hosts = ", ".join(findings.new_hosts)
            findings.add(
                Weight.ANY_RULE, HOSTS, f"it installs packages from {hosts}, which this project has not allowed"
            )
        findings.despite_taint = bool(use.hosts and (self._tainted or marks(name, "tainted")))
        if findings.despite_taint and self._tainted:
            findings.add(Weight.EXACT_RULE, taint.RULE, _SENDS_AFTER_TAINT)
        elif findings.despite_taint:
            reason = "it can send data out, and another turn in this project has read outside text"
            findings.add(Weight.EXACT_RULE, "sandbox.proxy", reason)

    def prefix(self) -> str | None:
        """A pattern that would cover the command, and others like it."""
        if not self._unknown or not (useful := _PREFIX.match(self._unknown[0].source)):
            return None
        start = useful[0]
        if self._findings.repository and not start.startswith("git "):
            return None  # Only its place beside git made it a question, and a rule would let it out of the sandbox.
        return f"{start} *" if self.covering([Rule("", "", f"{start} *")]) else None

    def _change_folder(self, command: Command, *, certain: bool) -> None:
        target = command.words[-1]
        if len(command.words) != 2 or target.pattern or target.text[:1] == "-" or len(self._folders) > MAX_FOLDERS:
            raise NotUnderstood("it is unclear where cd leads")
        # The shell strikes out `..` before it follows links, and failing that, after.
        reached = {form for f in self._folders for form in (f / target.text, Path(os.path.normpath(f / target.text)))}
        reached = set(map(shallow, reached))
        self._folders = reached if certain else self._folders | reached

    def _examine_part(self, command: Command) -> None:
        program, *words = command.words
        if self._automatic and MACHINE_VIEW.fullmatch(" ".join(word.text for word in command.words)):
            return
        name = re.sub(r"^(?:/usr)?/bin/(?=[\w-]+$)", "", program.text)
        for folder in self._folders:
            if name == "git":
                self._examine_git(shell_git.look(words, folder))
            else:
                for read in files_read(name, words, piped=command.after == "|"):
                    # The 5 of `| head -n 5` is taken for a file too.
                    may_be_file = read.recursive or read.word.pattern or os.path.lexists(folder / read.word.text)
                    filters = command.after == "|" and not may_be_file
                    self._reads_content |= read.content and not filters
                    self._searches |= read.recursive
                    self._examine_read(read, folder)

    def _examine_git(self, look: shell_git.GitLook) -> None:
        for read in look.reads:
            self._examine_read(read, look.folder)
        shown = look.shown if self._is_new("repository", look.shown) else None
        self._reads_content |= bool(look.shown)
        self._searches = True
        if shown:
            in_history = look.old_secret or shell_git.tracked_secret(shown, self.secrets)
            if place := in_history or self.secrets.covered_by(shown):
                self._secret(f"the repository covers {place}, which may hold secrets")
            self._history_holds_secret |= bool(in_history)

    def _is_new(self, *look: object) -> bool:
        if look in self._done:
            return False
        self._done.add(look)
        return True

    def _examine_read(self, read: Read, folder: Path) -> None:
        if not self._is_new(read, folder):
            return
        for name in (read.word.text, *read.word.matches(folder)):
            path = shallow(folder / name)
            if len(self._done) > MAX_LOOKS:
                self._secret("it names too many files to check for secrets")
                return
            if not self._is_new(path, read.content, read.recursive, read.follow_links):
                continue
            if read.recursive and self._is_new("search", real(path), read.follow_links):
                self._secret(self.secrets.why_recursively(path, follow_links=read.follow_links))
            else:  # The name and size of a secret file give nothing away, but a secret folder's listing may.
                self._secret(self.secrets.why(path if read.content or not os.path.isfile(path) else path.parent))
            if read.content and self._outside_text.found_in(path, recursive=read.recursive):
                self._findings.outside = self._reads_outside_text = True
            keep_guests_out(self._workspace, path, self._caller, self._findings)

    def _secret(self, reason: str | None) -> None:
        if reason:
            self._findings.add(Weight.EXACT_RULE, "file.secret", reason)

    def _not_harmless(self, source: str, names: list[str], reason: NotUnderstood) -> None:
        """It needs approval or a rule; and what it seems to touch may take a broad rule out of play."""
        findings = self._findings
        findings.add(Weight.ANY_RULE, "shell.unknown", str(reason))
        self.grants_power |= grants_power(unquoted(source))
        if may_use_network(unquoted(source)):
            findings.outside |= may_use_network(taint.without_own_reports(unquoted(source)))
            if self._tainted:
                findings.add(Weight.EXACT_RULE, taint.RULE, _SENDS_AFTER_TAINT)
        if any(map(self._outside_text.found_in, self._folders)):
            findings.outside = self._reads_outside_text = True
        for path in {path for folder in self._folders for path in mentioned_paths(names, folder)}:
            if not self._is_new("mention", path):
                continue
            if why := self.powerful.why(path) or self.secrets.why(path):
                is_only_hidden = self.secrets.home.closes(real(path)) and not self.secrets.by_name(path)
                findings.add(Weight.EXACT_RULE, _HIDDEN if is_only_hidden else "file.power", why)
            elif self._tainted and protected.shapes_prompts(self._workspace, path):
                findings.add(Weight.EXACT_RULE, taint.RULE, "it can change later prompts, after reading outside text")
            if self._outside_text.found_in(path, recursive=path.name == "brain"):
                findings.outside = self._reads_outside_text = True

    def covering(self, rules: list[Rule], *, ignoring_taint: bool = False) -> Rule | None:
        """A rule for the whole command, or else one for each part that is not harmless."""
        parts = self._unknown
        local = parts is not None and all(part.words[0].text in _LOCAL_PROGRAMS for part in parts)
        for rule in rules:
            if rule.exact and rule.matches(self._findings.subject):
                return rule
            if rule.pattern in (None, "*") and (local or ignoring_taint or not self._tainted):
                return rule
        narrowed = [rule for rule in rules if rule.pattern not in (None, "*")]
        if not parts or not self._stays_in_cwd() or any(c.weight > Weight.ANY_RULE for c in self._findings.concerns):
            return None
        found = [next((r for r in narrowed if r.matches(p.source) or r.matches(p.source + " ")), None) for p in parts]
        return found[0] if all(found) else None

    def _stays_in_cwd(self) -> bool:
        """`make *` is meant for the caller's project, not for a Makefile that the model wrote elsewhere."""
        home, scratch = real(self._caller.cwd), real(self._workspace.scratch)
        return all(
            folder.is_relative_to(home) and (home.is_relative_to(scratch) or not folder.is_relative_to(scratch))
            for folder in map(real, self._folders)
        )
