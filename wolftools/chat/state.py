"""One run of wolf-chat: what it has chosen, and the commands and keys that only a terminal has."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from rich.console import RenderableType

from wolftools import __version__
from wolftools.agent.commands import COMMANDS, AnyAgent, Command, Send, Speaker, called_name
from wolftools.agent.reports import Report, Text, short_paths
from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.jsontext import Json
from wolftools.chat.painter import Painter, styled
from wolftools.chat.theme import configured_theme, load_theme, theme_files
from wolftools.chat.transcript import draw
from wolftools.chat.typed_only import mentioned_files
from wolftools.context.attachments import read_attachment
from wolftools.records.scope import DEFAULT_SESSION
from wolftools.records.stages import Reply, Request
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import Workspace

KEYS = [
    ("!COMMAND", "Run it, and send its output with your next message; !! only runs it"),
    ("@FILE", "In a message: attach that file"),
    ("Alt-Enter", "Start a new line; so does \\ before Enter"),
    ("Tab", "Complete a command, its argument or a path"),
    ("Up, Ctrl-R", "Recall or search what you typed before"),
    ("Ctrl-C", "Stop the turn; typing during a turn steers it"),
    ("Ctrl-D", "Leave"),
]


class Chat(Speaker):
    def __init__(
        self, workspace: Workspace, agent: AnyAgent, session: str, model: str | None, theme: str | None
    ) -> None:
        own = {
            "theme": Command(
                self._try_theme, "[NAME]", "List the themes, or try one", choices=lambda _: theme_files(workspace)
            ),
            "attach": Command(self._attach, "FILE", "Send a file with your next message"),
            "exit": Command(self._leave, "", "Leave"),
        }
        model = agent.check_model(model) if model else None
        super().__init__(agent, session, model, commands=COMMANDS | own)
        self.workspace = workspace  # On this machine, even when attached: it holds themes and the input history.
        self.theme = theme
        self.known_macros: dict[str, Json] = {}  # For completion, which cannot wait for the disk or the daemon.
        self.ended = self._is_typed = False
        self._last_folder = os.environ.get("OLDPWD", ".")
        self._attached: list[Json] = []
        self.reload()
        # These work in this process's folder. A session that is opened later, or through a daemon, keeps its own.
        self._sessions_here = {DEFAULT_SESSION} if "url" in self.about else {DEFAULT_SESSION, session}

    def use_terminal(self) -> None:
        """From now on lines are typed by a person, and so may reach this machine's files and folders."""
        self._is_typed = True
        self.commands = {**self.commands, "cd": Command(self._change_folder, "[DIR]", "Work in another folder")}

    def mentions(self, line: str) -> list[str]:
        return mentioned_files(line) if self._is_typed else []

    def attach_text(self, name: str, text: str) -> None:
        self._attached.append({"name": name, "text": text})

    def reload(self) -> None:
        theme = load_theme(self.workspace, self.theme) if self.theme else configured_theme(self.workspace)
        self.painter = Painter(theme)
        self.about = self.agent.describe()
        self.macros()

    def macros(self) -> dict[str, Json]:
        try:
            self.known_macros = super().macros()
        except WolfError as error:
            warn(str(error))
        return self.known_macros

    def help(self) -> dict[str, list[tuple[str, str]]]:
        return super().help() | {"Keys": KEYS}

    def names(self) -> list[tuple[str, str, str]]:
        return [row for rows in self.offered(self.known_macros).values() for row in rows]

    @property
    def model_name(self) -> str:
        return self.model or self.about["model"] or "no model chosen yet"

    def banner(self) -> RenderableType:
        place = self.about.get("url") or short_paths(self.about["workspace"])
        return styled("wolf-chat", "title").append_text(styled(f" {__version__} · {place}", "muted"))

    def interpret(self, line: str) -> RenderableType | Request:
        """What the line's command has to show, or else the request to answer."""
        sent, literal = Send(line.strip()), not line.startswith("/")
        if call := self.find(line):
            result = self.run(call)
            if call.name == "model":
                self.about = self.agent.describe()
            if not isinstance(result, Send):
                return draw(result)
            sent, literal = result, True
        elif (name := called_name(line)) and name not in self.macros():
            close = get_close_matches(typed := f"/{name}"[:80], [row[0] for row in self.names()], n=1)
            advice = f"did you mean {close[0]}?" if close else "/help lists them."
            raise InputError(f"there is no command or macro {typed}; {advice} A leading space sends it as a message.")
        mentioned = [read_attachment({"path": path, "name": path}) for path in self.mentions(line)]
        attached, self._attached = [*sent.attachments, *self._attached, *mentioned], []
        cwd = Path.cwd() if self.session in self._sessions_here else None
        return Request(
            message=sent.message,
            attachments=attached,
            outside=sent.outside,
            piped=sent.piped,
            session=self.session,
            literal=literal,
            cwd=cwd,
        )

    def answer(self, request: Request, options: TurnOptions) -> Reply:
        here = os.getcwd()

        def listener(event: Json) -> None:
            folder = event["data"].get("cwd", here) if event["event"] == "turn.started" else here
            if folder != here and os.path.isdir(folder):  # Not if the daemon is on another machine.
                warn(f"the session {request.session} works in its own folder, {folder}; /cd moves it")
            if options.listener:
                options.listener(event)

        reply = self.agent.answer(request, replace(options, model=self.model, listener=listener))
        if not self.about["model"]:  # The first turn chooses one.
            self.about = self.agent.describe()
        return reply

    def _try_theme(self, _: Speaker, name: str) -> Report:
        if name:
            self.painter, self.theme = Painter(load_theme(self.workspace, name)), name
        return [Text(f"Theme: {self.painter.theme.name}, of {', '.join(sorted(theme_files(self.workspace)))}")]

    def _attach(self, _: Speaker, path: str) -> Report:
        """Read here and now, since a daemon may be on another machine."""
        if not path:
            raise InputError("name a file, as in: /attach report.pdf")
        self._attached.append(read_attachment(_unquoted(path)))
        return [Text(f"With your next message: {', '.join(file['name'] for file in self._attached)}")]

    def _change_folder(self, _: Speaker, path: str) -> Report:
        """The session stays. Tools, !, @ and a project's trust follow the folder."""
        here = "."
        with suppress(FileNotFoundError):  # It may have been deleted, which is a good reason to leave.
            here = os.getcwd()
        target = self._last_folder if path == "-" else os.path.expanduser(_unquoted(path) or "~")
        if not os.path.isdir(target):
            raise InputError(f"{target}: no such folder; Tab completes its name")
        os.chdir(target)
        self._sessions_here.add(self.session)
        os.environ["PWD"], self._last_folder = os.getcwd(), here
        return [Text(f"Now in {short_paths(os.getcwd())}", "muted")]

    def _leave(self, _: Speaker, argument: str) -> Report:
        self.ended = True
        return []


def _unquoted(path: str) -> str:
    """A terminal quotes the path of a file dropped on it."""
    if not os.path.exists(os.path.expanduser(path)):
        with suppress(ValueError):
            (path,) = shlex.split(path)
    return path
