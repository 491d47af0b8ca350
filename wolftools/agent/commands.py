"""The one table of slash commands. A new one is a function, a row of COMMANDS and an entry in wolf-commands(7)."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from threading import Event
from typing import Protocol

from msgspec.structs import replace

from wolftools.agent import reports
from wolftools.agent.reports import BLANK, Exchange, Report, Text
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.text import estimate_tokens, without_comments
from wolftools.context.attachments import attachments_in
from wolftools.context.request import session_name
from wolftools.records.messages import Message, check_message, text_of
from wolftools.records.plans import PLAN_ONLY, is_planning, planning
from wolftools.records.stages import Address, Reply, Request
from wolftools.turn.corrections import is_correction
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import current_cause

ENTRIES_READ = 400
ENTRIES_IN_A_LONG_TURN = 10_000  # As many as a daemon gives.
MAX_TURNS = 20
MAX_HITS = 8
USAGE_DAYS = 30
JOBS_SEARCHED = 100
USAGE_GROUPS = ("day", "model", "session", "job")
STANDING_FILES = ("brain/identity/user.md", "MEMORY.md")
ALIASES = {"session": "sessions", "quit": "exit"}


class AnyAgent(Protocol):
    """What a front end asks of an agent, in this process or in a daemon. Each Json is a record of wolf-records(5)."""

    def describe(self) -> Json:
        """`workspace`, the configured `model`, its `time`, and for a daemon its `url`."""

    def answer(self, request: Request, options: TurnOptions, /) -> Reply: ...

    def steer(self, session: str, message: str, *, outside: bool = False) -> bool:
        """False if no turn is running."""

    def stop(self, session: str) -> bool: ...

    def sessions(self) -> list[Json]: ...

    def entries(self, session: str, limit: int, *, every_branch: bool = False) -> list[Json]:
        """The newest `limit`, oldest first."""

    def branch(self, session: str, target: str | None) -> str | None:
        """Returns the new leaf."""

    def undo(self, session: str) -> str | None:
        """Returns the id of the turn, if there was one."""

    def checkpoints(self, session: str | None = None) -> list[Json]:
        """The turns that changed files, newest first."""

    def diff(self, turn_id: str | None) -> list[Json]:
        """What a turn did to each file; by default the last that changed any."""

    def restore(self, turn_id: str | None) -> list[Json]:
        """Undo that. Returns the changes that this made, whose own `turn_id` can be undone too."""

    def compact(self, session: str, model: str | None, stop: Event | None = None) -> Json:
        """Replace the history with a summary. Returns the entry that holds it."""

    def check_model(self, model: str) -> str:
        """The model's full name, as far as that can be told without calling it."""

    def context(self, turn_id: str) -> Json: ...

    def read(self, path: str) -> str:
        """A file of the workspace, or "" if there is none."""

    def search(self, words: str, limit: int) -> list[Json]: ...

    def usage(self, by: str, since: date) -> list[Json]: ...

    def jobs(self, limit: int) -> list[Json]: ...
    def job_workspace(self, job_or_run: str | None) -> Json: ...

    def macros(self) -> list[Json]: ...

    def reload(self) -> list[str]:
        """Restart the listeners. Returns what is wrong with any workflow or integration."""


class Misuse(InputError):
    """A command cannot do what was typed. The message names nothing of the owner's, so a guest may read it."""


@dataclass(frozen=True)
class Send:
    """The result of a command that leaves a message for the model."""

    message: str
    attachments: list[Json] = field(default_factory=list)
    outside: bool = False
    piped: bool = False

    def in_place_of(self, request: Request) -> Request:
        fields = vars(self) | {"piped": self.piped or request.piped}
        return replace(request, **fields, literal=True)


@dataclass(frozen=True)
class Command:
    run: Callable[["Speaker", str], Report | Send]
    hint: str
    summary: str
    guests: bool = False  # Only for what touches the speaker's own session and shows nothing of the owner's.
    waits: bool = True  # For the session's running turn, and for the messages sent before it.
    choices: Callable[["Speaker"], Iterable[str]] | None = None  # Completes the argument.


@dataclass(frozen=True)
class Invocation:
    name: str
    command: Command
    argument: str


@dataclass
class Speaker:
    """Whoever types the commands, and what they have chosen. The front end reads the choices back."""

    agent: AnyAgent
    session: str
    model: str | None = None
    guest: bool = False
    outside: bool = False  # Taints a turn that the speaker steers.
    keeps: tuple[str, ...] = ("session", "model")  # The choices that this front end carries to the next message.
    commands: Mapping[str, Command] = field(default_factory=lambda: COMMANDS)
    stop: Event | None = None  # Set to give up a command that waits for the model.
    listed_turns: list[str] = field(default_factory=list)  # What the numbers of /branch stand for.

    def find(self, line: str) -> Invocation | None:
        """None if the line is a message or a macro."""
        typed = called_name(line) or ""
        name = ALIASES.get(typed, typed)
        if name not in self.commands or typed in self.macros():
            return None
        return Invocation(name, self.commands[name], line[len(typed) + 1 :].strip())

    def run(self, call: Invocation) -> Report | Send:
        if self.guest and not call.command.guests:
            return [Text("Only my owner can do that, in our private chat.")]
        if call.argument and call.command.waits and not call.command.hint:
            raise Misuse(f"/{call.name} takes no argument; to send this as a message, put something before the slash")
        return call.command.run(self, call.argument)

    def macros(self) -> dict[str, Json]:
        return {} if self.guest else {macro["name"].lower(): macro for macro in self.agent.macros()}

    def offered(self, macros: dict[str, Json]) -> dict[str, list[tuple[str, str, str]]]:
        """The name, the hint of arguments and the summary of all that may be typed here."""
        return {
            "Commands": [
                (f"/{name}", row.hint, row.summary)
                for name, row in self.commands.items()
                if (row.guests or not self.guest) and name not in macros
            ],
            "Macros": [
                (f"/{name}", macro["argument_hint"], macro["description"])
                for name, macro in macros.items()
                if called_name(f"/{name}") == name
            ],
        }

    def help(self) -> dict[str, list[tuple[str, str]]]:
        sections = self.offered(self.macros()).items()
        return {title: [(f"{name} {hint}", text) for name, hint, text in rows] for title, rows in sections}

    def reload(self) -> None:
        """Read again whatever the front end holds in memory."""

    def turns(self, *, every_branch: bool = False) -> list[Exchange]:
        """The latest, oldest first."""
        turns: dict[str, Exchange] = {}
        for entry in self.agent.entries(self.session, ENTRIES_READ, every_branch=every_branch):
            if entry["kind"] != "message" or not isinstance(turn_id := entry.get("turn_id"), str):
                continue
            message = self.message_of(entry)
            turn = turns.setdefault(turn_id, Exchange(turn_id))
            if message["role"] == "user":
                turn.asked = turn.asked or text_of(message)
            elif message["role"] == "assistant":
                turn.answered = text_of(message) or turn.answered
        return list(turns.values())[-MAX_TURNS:]

    def message_of(self, entry: Json) -> Message:
        return check_message(entry.get("message"), f"session {self.session}: entry {entry['id']}")

    def recap(self) -> Report:
        return reports.recap(self.session, self.turns())


def called_name(line: str) -> str | None:
    """The name after the slash that a line starts with. A path such as /etc/hosts is no name."""
    match = re.match(r"/([\w.-]+)(?!\S)", line)
    return match[1].lower() if match else None


def requested(speaker: Speaker, request: Request) -> Invocation | None:
    """The command in a request, unless that is literal, from outside, or more than a bare message."""
    if request.literal or request.outside or request.attachments or request.new or current_cause().outside:
        return None
    return speaker.find(request.message)


def respond(workspace: Workspace, speaker: Speaker, call: Invocation, request: Request) -> Reply | Request:
    """Run a request's command. Its report has the shape of a turn's reply; a message for the model is a request."""
    result = speaker.run(call)
    if isinstance(result, Send):
        return result.in_place_of(request)
    about: Json = request.passed_through() | {"workspace": str(workspace.root), "session": speaker.session}
    text = workspace.secrets.redact(reports.as_text(result))
    return Reply(turn_id=f"command-{random_id()}", command=call.name, text=text, **about)


def _session_names(speaker: Speaker) -> list[str]:
    return [record["session"] for record in speaker.agent.sessions()]


def _usage_start(speaker: Speaker) -> date:
    return datetime.fromisoformat(speaker.agent.describe()["time"]).date() - timedelta(days=USAGE_DAYS - 1)


def _models_used(speaker: Speaker) -> list[str]:
    used = (row["model"] for row in speaker.agent.usage("model", _usage_start(speaker)))
    return sorted(set(filter(None, [*used, speaker.agent.describe()["model"]])))


def _check_kept(speaker: Speaker, choice: str) -> None:
    if choice not in speaker.keeps:
        raise Misuse(f'the {choice} is chosen for each message here; give --{choice}, or "{choice}" in the request')


def _switch(speaker: Speaker, name: str) -> None:
    _check_kept(speaker, "session")
    speaker.session, speaker.listed_turns = session_name(Address(session=name)), []


def _new(speaker: Speaker, name: str) -> Report:
    if not name or speaker.guest:  # A guest has just the one session.
        speaker.agent.branch(speaker.session, None)
        hint = [] if speaker.guest else [Text("A new conversation begins. /branch leads back to the old one.", "hint")]
        return [Text("Started afresh.", "muted"), *hint]
    if speaker.agent.entries(name, 1, every_branch=True):
        raise Misuse(f"the session {name} exists; open it with /sessions {name}")
    _switch(speaker, name)
    return [Text(f"A new conversation, in the session {name}.", "muted")]


def _sessions(speaker: Speaker, name: str) -> Report:
    if not name:
        return reports.sessions(speaker.agent.sessions(), speaker.session)
    if name not in _session_names(speaker):
        raise Misuse(f"there is no session {name}; /sessions lists them, and /new {name} starts it")
    _switch(speaker, name)
    return [Text(f"Now in the session {name}.", "muted"), *speaker.recap()]


def _branch(speaker: Speaker, target: str) -> Report:
    if not target or not speaker.listed_turns:
        turns = speaker.turns(every_branch=True)
        speaker.listed_turns = [turn.id for turn in turns]
        if not target:
            return reports.branches(turns, {turn.id for turn in speaker.turns()})
    numbered = {str(number): turn_id for number, turn_id in enumerate(speaker.listed_turns, 1)}
    if target not in numbered and re.fullmatch(r"\d{1,6}", target):
        raise Misuse(f"there is no turn {target}; /branch lists them")
    speaker.agent.branch(speaker.session, numbered.get(target, target))
    return [Text("Carrying on from this turn. Nothing is deleted.", "muted"), *speaker.recap()]


def _undo(speaker: Speaker, argument: str) -> Report:
    if argument:
        return _undo_files(speaker, *argument.split())
    if not (turn_id := speaker.agent.undo(speaker.session)):
        raise Misuse("there is no turn to undo")
    standing = [] if speaker.guest else _standing_changes(speaker)
    if changed := next((record for record in standing if record["turn_id"] == turn_id), None):
        offer = "/undo files" if changed is standing[0] else f"/undo files {turn_id}"
        return [
            Text("The last turn is undone, and /branch leads back to it.", "muted"),
            Text(f"It changed {reports.file_names(changed)}. To restore that too, type {offer}"),
        ]
    way_back = "" if speaker.guest else ", and /branch leads back to it"
    return [Text(f"The last turn is undone. What its tools did stays done{way_back}.", "muted")]


def _standing_changes(speaker: Speaker) -> list[Json]:
    return [
        record for record in speaker.agent.checkpoints(speaker.session) if not (record["undone"] or record["undoes"])
    ]


def _undo_files(speaker: Speaker, word: str, *turn: str) -> Report:
    if word.lower() != "files" or len(turn) > 1:
        raise Misuse('/undo takes no argument but "files"; to send this as a message, put something before the slash')
    if speaker.guest:
        raise Misuse("only my owner can restore files")
    if not (chosen := turn or [record["turn_id"] for record in _standing_changes(speaker)]):
        raise Misuse("no changes to files are left to undo in this session")
    return reports.restored(speaker.agent.restore(chosen[0]), "/undo files")


def _diff(speaker: Speaker, turn: str) -> Report:
    if not turn and not (own := speaker.agent.checkpoints(speaker.session)):
        return [Text("No turn of this session has changed a file.", "muted")]
    return reports.changes(speaker.agent.diff(turn or own[0]["turn_id"]))


def _retry(speaker: Speaker, _: str) -> Send:
    """The turn's message, followed by whatever was said to it as it ran."""
    asked = _last_asked(speaker)
    messages = [speaker.message_of(entry) for entry in asked]
    request, *later = map(text_of, messages)
    if steers := [text for text in later if not is_correction(text)]:
        joined = "\n\n".join([request.rstrip().removesuffix(PLAN_ONLY).rstrip(), *steers]).lstrip()
        request = planning(joined) if is_planning(request) else joined
    attachments = [attached for message in messages for attached in attachments_in(message)]
    # The owner's steer has the mark of what the turn had read by then, and none of that is sent again.
    outside = asked[0].get("outside") or any(entry.get("outside") and not entry.get("owner") for entry in asked)
    speaker.agent.branch(speaker.session, asked[0].get("parentId"))
    return Send(request, attachments, bool(outside), piped=bool(asked[0].get("piped")))


def _last_asked(speaker: Speaker) -> list[Json]:
    """The user's entries in the last turn that has any."""
    agent, session = speaker.agent, speaker.session
    latest = [entry for entry in agent.entries(session, ENTRIES_READ, every_branch=True) if entry["kind"] != "tags"]
    # A turn that got no answer was taken off the branch, and is the very one to try again.
    failed = latest[-1].get("turn_id") if latest and latest[-1]["kind"] == "leaf" else None
    for limit in (ENTRIES_READ, ENTRIES_IN_A_LONG_TURN):
        entries = [e for e in latest if e.get("turn_id") == failed] if failed else agent.entries(session, limit)
        asked = [e for e in entries if e["kind"] == "message" and speaker.message_of(e)["role"] == "user"]
        asked = [entry for entry in asked if entry.get("turn_id") == asked[-1].get("turn_id")]
        if asked and (len(entries) < limit or entries[0].get("turn_id") != asked[0].get("turn_id")):
            return asked
    raise Misuse("there is no message to try again, or it is too far back")


def _plan(_: Speaker, task: str) -> Send:
    return Send(planning(task or "What would you do next?"))


def _compact(speaker: Speaker, _: str) -> Report:
    entry = speaker.agent.compact(speaker.session, speaker.model, speaker.stop)
    sizes = f"{entry['tokensBefore']:,} tokens of history are now {estimate_tokens(entry['summary']):,}"
    return [Text(entry["summary"], "markdown"), BLANK, Text(f"{sizes}. /undo brings them back.", "muted")]


def _stop(speaker: Speaker, _: str) -> Report:
    return [Text("Stopping.", "hint") if speaker.agent.stop(speaker.session) else Text("Nothing is running.", "muted")]


def _steer(speaker: Speaker, text: str) -> Report | Send:
    if not text:
        raise Misuse("/steer needs the words to say, as in: /steer only the first three")
    steered = speaker.agent.steer(speaker.session, text, outside=speaker.outside or speaker.guest)
    return [Text("The running turn reads it before its next step.", "hint")] if steered else Send(text)


def _model(speaker: Speaker, name: str) -> Report:
    if name:
        _check_kept(speaker, "model")
        speaker.model = None if name == "default" else speaker.agent.check_model(name)
    model = speaker.model or speaker.agent.describe()["model"] or "no model chosen yet"
    advice = "in this chat, until you type /model default" if speaker.model else "/model PROVIDER/NAME changes it"
    return [Text(f"Model: {model} ({advice})" if "model" in speaker.keeps else f"Model: {model}")]


def _context(speaker: Speaker, _: str) -> Report:
    if not (turns := speaker.turns()):
        return [Text("No prompt has been sent in this conversation yet.", "muted")]
    return reports.context(speaker.agent.context(turns[-1].id))


def _memory(speaker: Speaker, words: str) -> Report:
    if words:
        hits = reports.fragments(speaker.agent.search(words, MAX_HITS), speaker.agent.describe()["workspace"])
        return hits or [Text("Nothing in memory matches.", "muted")]
    parts: Report = []
    for path in STANDING_FILES:
        text = without_comments(speaker.agent.read(path)).strip()
        body = text.partition("\n")[2].strip() if text.startswith("# ") else text
        parts += [Text(path, "title"), Text(body, "markdown") if body else Text("Nothing yet.", "muted"), BLANK]
    return [*parts, Text("These are in every prompt. /memory WORDS searches all the rest.", "dim")]


def _usage(speaker: Speaker, group: str) -> Report:
    if (group := group or "day") not in USAGE_GROUPS:
        raise Misuse(f"/usage groups by {', '.join(USAGE_GROUPS)}; choose one")
    if not (rows := speaker.agent.usage(group, _usage_start(speaker))):
        return [Text(f"No model was called in the last {USAGE_DAYS} days.", "muted")]
    return reports.usage(rows, group, f"last {USAGE_DAYS} days")


def _jobs(speaker: Speaker, _: str) -> Report:
    return reports.jobs(speaker.agent.jobs(JOBS_SEARCHED))


def _job_workspace(speaker: Speaker, job_or_run: str) -> Report:
    return reports.job_workspace(speaker.agent.job_workspace(job_or_run or None))


def _reload(speaker: Speaker, _: str) -> Report:
    speaker.reload()
    problems = [Text(problem, "warning") for problem in speaker.agent.reload()]
    return [*problems, Text("Reloaded.", "muted"), Text("Capabilities and memory are read for every turn.", "hint")]


def _help(speaker: Speaker, _: str) -> Report:
    return reports.glossary(speaker.help())


COMMANDS: dict[str, Command] = {
    "new": Command(_new, "[NAME]", "Start afresh, in this session or in a new one", guests=True),
    "sessions": Command(_sessions, "[NAME]", "List the sessions, or open one", choices=_session_names),
    "branch": Command(_branch, "[N]", "List earlier turns, or carry on from one"),
    "undo": Command(_undo, "[files]", "Take back the last turn, or what it did to files", guests=True),
    "diff": Command(_diff, "[TURN]", "Show what the last turn did to files"),
    "retry": Command(_retry, "", "Ask the last message again, for another answer"),
    "plan": Command(_plan, "[TASK]", "Have the agent read and propose a plan, and change nothing"),
    "compact": Command(_compact, "", "Replace the history with a summary, to save tokens"),
    "stop": Command(_stop, "", "Stop the running turn", guests=True, waits=False),
    "steer": Command(_steer, "TEXT", "Say something to the running turn", guests=True, waits=False),
    "model": Command(_model, "[PROVIDER/NAME]", "Show the model, or choose another", choices=_models_used),
    "context": Command(_context, "", "Show what the last turn's prompt held"),
    "memory": Command(_memory, "[WORDS]", "Show what the agent keeps in mind, or search its memory", waits=False),
    "usage": Command(
        _usage, "[GROUP]", "Show the cost by day, model, session or job", waits=False, choices=lambda _: USAGE_GROUPS
    ),
    "jobs": Command(_jobs, "", "Show the jobs under way, with their plans and costs", waits=False),
    "job-workspace": Command(_job_workspace, "[JOB_OR_RUN]", "Show a job's folder, changes and commits", waits=False),
    "reload": Command(
        _reload, "", "Read the settings again, restart the listeners and report what is broken", waits=False
    ),
    "help": Command(_help, "", "List the commands and macros", guests=True, waits=False),
}


def slash_commands() -> dict[str, str]:
    """What each command does, by its name, for a chat's menu."""
    return {name: row.summary for name, row in COMMANDS.items()}
