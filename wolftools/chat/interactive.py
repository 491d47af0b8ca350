"""The chat on a terminal. The main thread reads keys; a second takes each line in turn."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue
from threading import Event, Thread

from wolftools.agent.commands import called_name
from wolftools.agent.reports import inbox_line
from wolftools.base.control import POLL_SECONDS, Stopped
from wolftools.base.errors import WolfError, from_os_error
from wolftools.base.text import clip
from wolftools.chat import transcript, welcome
from wolftools.chat.first_run import needs_a_model, offer_models
from wolftools.chat.screen import Notices, Screen, ScreenView
from wolftools.chat.state import Chat
from wolftools.chat.typed_only import is_shell_line, run_shell
from wolftools.records.stages import Request
from wolftools.tools.caller import ANSWERS, Choice, Question
from wolftools.turn.options import TurnOptions

QUIET_SECONDS = 1.0  # A question waits for this long a pause in the typing.
LEAVING_SECONDS = 3.0  # For a stopped turn to record what happened.


class Key(Enum):
    INTERRUPT = auto()
    END = auto()


class Interactive:
    def __init__(self, chat: Chat, *, is_local: bool) -> None:
        self._chat, self._is_local = chat, is_local
        chat.use_terminal()
        self._screen = Screen(chat, self)
        self._lines: SimpleQueue[str | Key] = SimpleQueue()
        self._answers: SimpleQueue[Choice] = SimpleQueue()
        self._question: Question | None = None
        self._stop: Event | None = None  # Of the running turn.
        self._turn_began = self._stopped_at = 0.0
        self._input_ended = False

    def run(self) -> None:
        finished: Future[None] = Future()

        def converse() -> None:
            try:
                self._converse()
                finished.set_result(None)
            except Exception as error:
                finished.set_exception(error)
            self._screen.close()

        with redirect_stderr(Notices(self._screen)):
            self._screen.run(Thread(target=converse, daemon=True).start)
        self._chat.ended = True
        self._lines.put(Key.END)
        if stop := self._stop:
            stop.set()
        if not wait([finished], LEAVING_SECONDS).done:
            sys.exit(1)  # The next turn closes this one, as it would after a kill.
        finished.result()

    def on_line(self, line: str) -> None:
        stop = self._stop
        if not stop or stop.is_set():
            self._lines.put(line)
        elif line.strip():
            with self._failures_shown():
                call = self._chat.find(line) if called_name(line) in ("stop", "steer") else None
                if call and call.name == "stop":
                    self.on_interrupt()
                    self._chat.agent.stop(self._chat.session)  # Earlier turns' jobs too.
                    return
                if self._steered(f" {call.argument}" if call and call.argument else line):
                    self._screen.hold(transcript.said(self._redact(line), "↳"))
                    return
            self._lines.put(line)
            self._screen.hold(transcript.note(f"after this turn: {clip(self._redact(line), 60)}"))

    def on_answer(self, line: str) -> None:
        question, word = self._question, line.strip().lower()
        if question and word and (choice := ANSWERS.get(word)):
            if choice in question.at_terminal:
                self._answers.put(choice)
        else:
            self.on_line(line)

    def on_interrupt(self) -> None:
        stop = self._stop
        if not stop:
            self._lines.put(Key.INTERRUPT)
        elif not stop.is_set():
            for line in self._take_waiting():
                self._screen.hold(transcript.note(f"not sent: {clip(self._redact(line), 60)}"))
            self._stopped_at, self._input_ended = time.monotonic(), False
            self._screen.show_activity("stopping", "Ctrl-C again leaves")
            stop.set()
        elif time.monotonic() - self._stopped_at > QUIET_SECONDS:  # Some work, such as a download, cannot be stopped.
            self._screen.close()

    def on_end(self) -> None:
        self._input_ended = True
        self._lines.put(Key.END)
        if self._stop:
            self._screen.hold(transcript.note("leaving after this turn"))

    def _steered(self, line: str) -> bool:
        """Nothing overtakes a line that is waiting, and any other command, a macro or a file waits."""
        may_steer = self._lines.empty() and not (called_name(line) or is_shell_line(line) or self._chat.mentions(line))
        return may_steer and self._chat.agent.steer(self._chat.session, line.strip())

    def _take_waiting(self) -> Iterator[str]:
        with suppress(Empty):
            while True:
                if isinstance(line := self._lines.get_nowait(), str):
                    yield line

    def _converse(self) -> None:
        with self._failures_shown():
            self._screen.print(self._chat.banner())
            self._screen.print(transcript.draw(self._chat.recap()))
            if self._is_local and (waiting := inbox_line(self._chat.workspace)):
                print(waiting, file=sys.stderr)
            if self._is_local and welcome.claim_offer(self._chat.workspace):
                self._first_conversation()
        while not self._chat.ended and (line := self._lines.get()) is not Key.END:
            if isinstance(line, Key):
                self._screen.print(transcript.note("Ctrl-D or /exit leaves."))
            elif line.strip():
                self._screen.print(transcript.said(self._redact(line)))
                self._handle(line)

    def _first_conversation(self) -> None:
        def hear() -> str | None:
            line = self._lines.get()
            if isinstance(line, Key):
                self._chat.ended = line is Key.END
                return None
            if line.strip():
                self._screen.print(transcript.said(self._redact(line)))
            return line

        if first_message := welcome.converse(self._chat.workspace, self._screen.print, hear):
            self._handle(first_message)

    def _handle(self, line: str) -> None:
        with self._failures_shown():
            if is_shell_line(line):
                self._shell(line)
                return
            with self._busy("summarising") if called_name(line) == "compact" else nullcontext() as self._chat.stop:
                result = self._chat.interpret(line)
            if isinstance(result, Request):
                self._choose_model()
                self._turn(result)
            elif not self._chat.ended:
                self._screen.print(transcript.BLANK, result)

    @contextmanager
    def _busy(self, doing: str) -> Iterator[Event]:
        """Work other than a turn, which Ctrl-C stops in the same way."""
        self._stop = stop = Event()
        self._screen.show_activity(doing, "Ctrl-C stops")
        try:
            yield stop
        finally:
            self._stop = None
            self._screen.print_held()
            self._screen.show_activity(None)

    def _shell(self, line: str) -> None:
        command, is_shared = line.removeprefix("!").removeprefix("!").strip(), not line.startswith("!!")

        def show(lines: str) -> None:
            self._screen.print(transcript.shell_output(self._redact(lines)))

        with self._busy("running") as stop:
            output, status = run_shell(command, show, stop)
        ending = "stopped" if status is None else f"exit status {status}" if status else ""
        if is_shared:
            self._chat.attach_text(
                f"output of {clip(command.splitlines()[0], 40)}", f"$ {command}\n{output.rstrip()}\n{ending}".rstrip()
            )
        facts = [ending, "this goes with your next message" if is_shared else ""]
        self._screen.print(*([transcript.note(" · ".join(filter(None, facts)), "dim")] if any(facts) else []))

    def _choose_model(self) -> None:
        workspace = self._chat.workspace
        if self._is_local and not self._chat.model and needs_a_model(workspace):
            self._screen.print(transcript.BLANK)
            self._screen.lend(lambda: offer_models(workspace))

    def _turn(self, request: Request) -> None:
        view = ScreenView(self._screen, self._chat.workspace.secrets.redact)
        if names := [str(file.get("name")) for file in request.attachments]:
            self._screen.print(transcript.attached(names))
        self._turn_began, self._stop = time.monotonic(), Event()
        self._screen.show_activity("thinking")
        try:
            options = TurnOptions(
                listener=view.event, ask=self._ask, attended=True, shows_progress=True, stop_requested=self._stop.is_set
            )
            reply = self._chat.answer(request, options)
        finally:
            self._stop = None
            view.flush()
            self._screen.show_activity(None)
        self._screen.print(transcript.ending(reply, time.monotonic() - self._turn_began, self._chat.model_name))

    def _ask(self, question: Question) -> Choice:
        screen, stop = self._screen, self._stop
        assert stop
        while screen.last_typed > max(self._turn_began, time.monotonic() - QUIET_SECONDS) and not stop.is_set():
            time.sleep(POLL_SECONDS)
        self._answers, self._question = SimpleQueue(), question
        screen.ask(question, transcript.approval(question))
        choice: Choice = "deny"
        while not stop.is_set():
            with suppress(Empty):
                choice = self._answers.get(timeout=POLL_SECONDS)
                break
            if self._input_ended:  # Nobody is left to answer.
                stop.set()
        self._question = None
        screen.stop_asking()
        if stop.is_set():
            screen.print(transcript.verdict(None))
            raise Stopped
        screen.print(transcript.verdict(choice))
        return choice

    def _redact(self, line: str) -> str:
        try:
            return self._chat.workspace.secrets.redact(line)
        except WolfError:
            return line  # The turn reports the broken file.

    @contextmanager
    def _failures_shown(self) -> Iterator[None]:
        try:
            yield
        except (WolfError, OSError) as error:
            self._screen.print(transcript.note(from_os_error(error) if isinstance(error, OSError) else error, "error"))
