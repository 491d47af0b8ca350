"""The terminal. What is finished scrolls away as ordinary output; the last few rows are redrawn in place.

`run` holds the main thread. The other public methods may be called from any.
"""

import asyncio
import io
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from prompt_toolkit import Application
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Container,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import DynamicStyle, Style
from prompt_toolkit.widgets import SearchToolbar
from rich.color import ColorSystem
from rich.console import Group, RenderableType

from wolftools.agent.reports import short_paths
from wolftools.base.jsontext import Json
from wolftools.base.text import visible
from wolftools.chat import transcript
from wolftools.chat.drawing import FRAME_SECONDS, MAX_PREVIEW, SPINNER
from wolftools.chat.line_editing import ChatCompleter, InputHistory
from wolftools.chat.painter import Painter, Prose, colour_system, finished_length, flat, styled
from wolftools.chat.state import Chat
from wolftools.chat.turn_view import ShownCall, TurnView
from wolftools.tools.caller import Question, prompt_rows

ADVICE = "Ctrl-C stops · type to steer"
INPUT_ROWS = 6  # Kept free of the reply that is arriving.
SPLIT_SECONDS = 0.1  # Between looks for finished blocks, each of which parses the unfinished text.
_DEPTHS = {ColorSystem.TRUECOLOR: ColorDepth.DEPTH_24_BIT, ColorSystem.EIGHT_BIT: ColorDepth.DEPTH_8_BIT}


class Keyboard(Protocol):
    """Called on the main thread, so none of these may wait long."""

    def on_line(self, line: str) -> None: ...

    def on_answer(self, line: str) -> None: ...

    def on_interrupt(self) -> None: ...

    def on_end(self) -> None: ...


class Screen:
    def __init__(self, chat: Chat, keyboard: Keyboard) -> None:
        self._chat, self._keyboard = chat, keyboard
        self.last_typed = 0.0
        self.progress = ""  # A line that its writer keeps redrawing, such as a download's bar.
        self._activity: tuple[str, str, float] | None = None
        self._held: list[str] = []
        self._preview: Callable[[], RenderableType] | None = None
        self._painted: tuple[object, list[str]] = (None, [])
        self._question: Question | None = None
        self._draft_predates_question = False
        self._styles: dict[Painter, Style] = {}
        self._loop = asyncio.new_event_loop()
        self._buffer = Buffer(
            history=InputHistory(chat.workspace),
            completer=ChatCompleter(chat),
            complete_while_typing=True,
            on_text_changed=self._note_typing,
        )
        # Asking where the cursor is would only add a delay and a warning on terminals that do not say.
        self._output = Vt100_Output.from_pty(sys.stdout)
        self._output.enable_cpr = False
        self._app: Application[None] = Application(
            layout=self._layout(),
            key_bindings=self._bindings(),
            style=DynamicStyle(self._style),
            color_depth=_DEPTHS.get(colour_system() or ColorSystem.STANDARD, ColorDepth.DEPTH_1_BIT),
            output=self._output,
            erase_when_done=True,
            min_redraw_interval=0.02,
        )

    def run(self, when_ready: Callable[[], None]) -> None:
        """Until `close`, a signal to end, or the loss of the terminal."""

        def prepare() -> None:
            for number in (signal.SIGTERM, signal.SIGHUP):
                self._loop.add_signal_handler(number, self.close)
            self._app.create_background_task(self._animate())
            self._loop.call_soon(when_ready)

        with suppress(EOFError, OSError):
            self._loop.run_until_complete(self._app.run_async(prepare, set_exception_handler=False))

    def close(self) -> None:
        self._soon(lambda: self._is_open and self._app.exit())

    def print(self, *contents: RenderableType) -> None:
        self._soon(self._write, self._paint(contents))

    def preview(self, content: Callable[[], RenderableType] | None) -> None:
        """Show something that is still changing. It is built only if a frame is drawn."""
        self._preview = content
        self._app.invalidate()

    def hold(self, content: RenderableType) -> None:
        """Keep something in view below the reply that is arriving, which printing it would cut in two."""
        self._soon(self._held.append, self._paint((content,)))

    def print_held(self) -> None:
        def release() -> None:
            if text := "".join(self._held):
                self._held.clear()
                self._write(text)

        self._soon(release)

    def show_activity(self, label: str | None, advice: str = ADVICE) -> None:
        self._activity = (label, advice, time.monotonic()) if label else None
        self._app.invalidate()

    def ask(self, question: Question, *contents: RenderableType) -> None:
        """Until `stop_asking`, a line begun after `contents` were shown goes to `on_answer`."""

        def show(text: str) -> None:
            self._question, self._draft_predates_question = question, bool(self._buffer.text)
            self._write(text)

        self._soon(show, self._paint(contents))

    def lend(self, use: Callable[[], None]) -> None:
        """Give the terminal, in its ordinary mode, to `use`, and wait for it. Not from the main thread."""

        def interruptible() -> None:
            handler = signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                use()
            finally:
                signal.signal(signal.SIGINT, handler)
                signal.siginterrupt(signal.SIGINT, False)

        async def lent() -> None:
            with set_app(self._app):
                await run_in_terminal(interruptible)

        asyncio.run_coroutine_threadsafe(lent(), self._loop).result()

    def stop_asking(self) -> None:
        self._soon(setattr, self, "_question", None)

    def _soon(self, function: Callable[..., object], *arguments: Any) -> None:
        self._loop.call_soon_threadsafe(function, *arguments)
        self._app.invalidate()

    def _paint(self, contents: tuple[RenderableType, ...]) -> str:
        width = self._output.get_size().columns
        return "".join(f"{line}\n" for content in contents for line in self._chat.painter.lines(content, width))

    def _write(self, text: str) -> None:
        # prompt_toolkit's run_in_terminal leaves raw mode meanwhile, which garbles keys typed at that instant.
        renderer = self._app.renderer
        with suppress(OSError):  # The terminal has gone, and the chat is about to end.
            renderer.erase()
            self._output.write_raw(text)
            self._output.flush()
            if self._is_open:
                self._app.render_counter += 1
                renderer.render(self._app, self._app.layout)

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(FRAME_SECONDS)
            if self._activity:
                self._app.invalidate()

    @property
    def _is_open(self) -> bool:
        return self._app.is_running and not self._app.is_done

    @property
    def _answering(self) -> bool:
        return self._question is not None and not self._draft_predates_question

    def _note_typing(self, buffer: Buffer) -> None:
        self.last_typed = time.monotonic()
        self._draft_predates_question &= bool(buffer.text)

    def _submit(self, event: KeyPressEvent) -> None:
        line, answering = self._buffer.text, self._answering
        if self._buffer.document.text_before_cursor.endswith("\\") and self._buffer.document.is_cursor_at_the_end:
            self._buffer.delete_before_cursor()
            self._buffer.newline(copy_margin=False)
            return
        self._buffer.reset(append_to_history=not answering and bool(line.strip()))
        self._note_typing(self._buffer)
        (self._keyboard.on_answer if answering else self._keyboard.on_line)(line)

    def _interrupt(self, event: KeyPressEvent) -> None:
        if self._buffer.text and not self._activity:
            self._buffer.reset()
        else:
            self._keyboard.on_interrupt()

    def _bindings(self) -> KeyBindings:
        keys = KeyBindings()
        for key in ("enter", "c-j"):
            keys.add(key, filter=~is_searching)(self._submit)
        for key in ("c-c", "<sigint>"):
            keys.add(key, filter=~is_searching)(self._interrupt)
        keys.add("escape", "enter")(lambda event: self._buffer.newline(copy_margin=False))
        keys.add("c-d", filter=Condition(lambda: not self._buffer.text))(lambda event: self._keyboard.on_end())
        keys.add("c-z")(lambda event: self._app.suspend_to_background())
        keys.add("tab", filter=~has_completions)(lambda event: self._buffer.start_completion(insert_common_part=True))
        return keys

    def _layout(self) -> Layout:
        search = SearchToolbar()
        editor = Window(
            BufferControl(self._buffer, search_buffer_control=search.control, preview_search=True),
            get_line_prefix=self._prompt,
            wrap_lines=True,
            dont_extend_height=True,
        )
        arriving = Window(FormattedTextControl(self._arriving), dont_extend_height=True)
        choices = Window(FormattedTextControl(self._choices_above), dont_extend_height=True, style="class:asking")
        rows: list[Container] = [
            ConditionalContainer(arriving, Condition(lambda: bool(self._preview or self._held))),
            Window(height=1),
            Window(char="─", height=1, style="class:rule"),
            ConditionalContainer(choices, Condition(lambda: bool(self._choices_above()))),
            editor,
            search.container,
            CompletionsMenu(max_height=8),
            Window(FormattedTextControl(self._status), height=1, style="class:status"),
        ]
        return Layout(HSplit(rows), focused_element=editor)

    def _prompt(self, line: int, wrap: int) -> AnyFormattedText:
        if line or wrap:
            return "  "
        choices = self._choices()
        return [("class:asking", f"{choices[-1]} ")] if choices else [("class:prompt", "› ")]

    def _choices(self) -> list[str]:
        """The answer is typed on the last of these rows."""
        if self._question and self._answering:
            return prompt_rows(self._question, self._output.get_size().columns)
        return []

    def _choices_above(self) -> str:
        return "\n".join(self._choices()[:-1])

    def _arriving(self) -> AnyFormattedText:
        rows, columns = self._output.get_size()
        preview = self._preview
        if self._painted[0] != (preview, columns):
            self._painted = (preview, columns), self._chat.painter.lines(preview(), columns) if preview else []
        lines = self._painted[1] + "".join(self._held).splitlines()
        return ANSI("\n".join(lines[-max(rows - INPUT_ROWS, 1) :]))

    def _status(self) -> AnyFormattedText:
        columns = self._output.get_size().columns
        if self._question:
            waiting = "Waiting for your answer" if self._answering else "Send or erase this message, then answer"
            return _fitting(f"{waiting} · Ctrl-C stops the turn", columns)
        if activity := self._activity:
            label, advice, since = activity
            seconds = time.monotonic() - since
            spinner = SPINNER[int(seconds / FRAME_SECONDS) % len(SPINNER)]
            doing = self.progress or f"{label} {seconds:.0f}s · {advice}"
            return [("class:prompt", f"{spinner} "), ("", _fitting(visible(doing), columns - 2))]
        return _fitting(flat(f"{self._chat.session} · {self._chat.model_name} · /help").plain, columns)

    def _style(self) -> Style:
        painter = self._chat.painter
        if painter not in self._styles:
            colour = painter.hex
            chosen = f"noreverse bold bg:{colour('selectedBg')} fg:{colour('accent')}"
            rules = {
                "rule": colour("border"),
                "status": colour("muted"),
                "prompt": f"bold {colour('accent')}",
                "asking": f"bold {colour('warning')}",
                "completion-menu": f"bg:default {colour('text')}",
                "completion-menu.meta.completion": f"bg:default {colour('muted')}",
                "completion-menu.completion.current": chosen,
                "completion-menu.meta.completion.current": f"{chosen} nobold",
                "scrollbar.background": "bg:default",
                "scrollbar.button": f"bg:{colour('border')}",
            }
            self._styles = {painter: Style.from_dict(rules)}
        return self._styles[painter]


class ScreenView(TurnView):
    """A running turn in the chat."""

    def __init__(self, screen: Screen, redact: Callable[[str], str]) -> None:
        super().__init__()
        self._screen, self._redact = screen, redact
        self._has_text = False
        self._last_split = 0.0

    def flush(self) -> None:
        super().flush()
        self._screen.preview(None)
        self._screen.print_held()

    def _add_text(self, piece: str) -> None:
        # A key may arrive in pieces, so it is the sum that is masked.
        self._text, self._has_text = self._redact(self._text + piece), True
        if "\n" in piece and time.monotonic() - self._last_split > SPLIT_SECONDS:
            self._commit(finished_length(self._text))
            self._last_split = time.monotonic()
        self._preview_rest()

    def _print_text(self, text: str) -> None:
        self._preview_rest()  # First, or a frame could show the text twice.
        self._screen.print(transcript.BLANK, Prose(text))

    def _preview_rest(self) -> None:
        self._screen.preview(partial(_arriving, self._text) if self._text.strip() else None)

    def _started(self, call: ShownCall | None) -> None:
        self._has_text = False
        if call:
            self._screen.print(transcript.tool_call(*call.heading))
        self._screen.show_activity("running" if call else "thinking", " · ".join(filter(None, [self.status, ADVICE])))

    def _output_changed(self) -> None:
        self._screen.preview(partial(transcript.last_lines, self._output) if self._output else None)

    def _ended(self, call: ShownCall | None, result: Json) -> None:
        heading = [] if call else [transcript.tool_call(result["tool"], {})]
        self._screen.preview(None)
        if self._output:
            self._screen.print(transcript.command_result(result["outcome"], self._output))
        else:
            self._screen.print(*heading, transcript.tool_result(result["outcome"], result["output"]))
        if self._diff:
            self._screen.print(transcript.changes(self._diff))

    def _planned(self, lines: list[str]) -> None:
        self._screen.print(transcript.checklist(lines))

    def _retrying(self, kind: str, data: Json) -> None:
        self.flush()
        reason = f"moving to {data['to']}" if "to" in data else f"{data['reason']}; trying again"
        self._screen.print(transcript.note(reason + ("; the reply starts again" if self._has_text else ""), "warning"))
        self._has_text = False


class Notices(io.TextIOBase):
    """Standard error while the screen is in use: the library's warnings, and the bars of its downloads."""

    encoding = "utf-8"

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._unfinished = ""

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        *lines, rest = (self._unfinished + re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)).split("\n")
        self._unfinished = rest[max(rest.rfind("\r"), 0) :]
        self._screen.progress = re.sub(r"^.*?(?=\d+%)", "", self._unfinished.strip())  # A bar's label is too long.
        for line in lines:
            if line.strip() and "\r" not in line.rstrip():  # A finished bar is not kept.
                self._screen.print(transcript.note(short_paths(line.removeprefix("wolf: ")), "warning"))
        return len(text)


def _fitting(status: str, columns: int) -> str:
    """In a narrow window the last parts give way whole."""
    while len(status) > columns and " · " in status:
        status = status.rpartition(" · ")[0]
    return status


def _arriving(text: str) -> RenderableType:
    return Group(transcript.BLANK, Prose(text) if len(text) <= MAX_PREVIEW else styled(text[-MAX_PREVIEW:]))
