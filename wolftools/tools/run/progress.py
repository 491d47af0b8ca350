"""What a front end is shown of a call, beyond its start and end: a command's last lines, and an edit's diff."""

import os
import re
import time

from wolftools.base.limits import MEGABYTE
from wolftools.base.text import clip
from wolftools.tools.gate.effects import effect_of
from wolftools.tools.gate.file_access import before_and_after
from wolftools.tools.gate.rules import Findings, Proposal
from wolftools.tools.run.results import masks_for
from wolftools.workspace.events import Events

OUTPUT_LINES = 5
DIFF_LINES = 12
LINE_CHARACTERS = 300
KEPT_BYTES = 256 * 1024  # More than is shown, since a secret may be known only by what came before it.
EVERY_SECONDS = 0.2
_STYLING = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def show_edit(events: Events, call_id: str, call: Proposal, findings: Findings) -> None:
    """The whole of a file before and after a call that has not run yet, for a front end that draws its own diff."""
    if call.tool.preview or effect_of(call.tool, call.arguments).checkpoint != "file":
        return
    path = findings.subject
    texts = before_and_after(call.workspace, path, call.arguments, call.caller.cwd)
    if texts and max(map(len, texts)) <= MEGABYTE:
        old, new = map(call.workspace.secrets.redact, texts)
        events.stream("tool.edit", id=call_id, path=path, old=old if os.path.exists(path) else None, new=new)


class Progress:
    """Made before the call runs. Its events are never logged."""

    def __init__(self, events: Events, call_id: str, call: Proposal, findings: Findings, *, asked: bool) -> None:
        self._events, self._id, self._call, self._findings = events, call_id, call, findings
        self._output, self._has_news = b"", False
        self._shown_at = time.monotonic()
        effect = effect_of(call.tool, call.arguments)
        is_unseen_edit = effect.checkpoint and not findings.line and not asked
        self._diff = effect.preview(call, findings) if is_unseen_edit else ""
        if is_unseen_edit:
            show_edit(events, call_id, call, findings)

    def add(self, piece: bytes) -> None:
        """Called as a command runs, with no piece too. Half a line waits, since it may be half a secret."""
        if piece:
            self._output, self._has_news = (self._output + piece)[-KEPT_BYTES:], True
        if self._has_news and time.monotonic() - self._shown_at > EVERY_SECONDS:
            start = self._output.find(b"\n") + 1 if len(self._output) == KEPT_BYTES else 0
            end = max(self._output.rfind(b"\n"), self._output.rfind(b"\r"), 0)
            text = self._output[start:end].decode(errors="replace")
            self._show_output(self._plain(text))
            self._shown_at, self._has_news = time.monotonic(), False

    def end(self, output: str, *, succeeded: bool) -> None:
        """`output` is the result, which is masked already."""
        if self._findings.line:
            output = self._plain(output) if _STYLING.search(output) else output
            self._show_output("" if output == "(no output)" else output)
        elif succeeded and self._diff.startswith("--- "):
            masks = masks_for(self._call, None, self._diff)
            lines = masks.hide(self._diff).removesuffix("\n").split("\n")[2:]
            changes = [clip(line, LINE_CHARACTERS) for line in lines if line.startswith(("+", "-"))]
            more = [f"… {len(changes) - DIFF_LINES} more lines"] if len(changes) > DIFF_LINES else []
            self._events.stream("tool.diff", id=self._id, lines=changes[:DIFF_LINES] + more)

    def _plain(self, text: str) -> str:
        """Colours go before the masks are put on, since one may stand in the middle of a secret."""
        text = _STYLING.sub("", text)
        return masks_for(self._call, self._findings.line, text).hide(text)

    def _show_output(self, text: str) -> None:
        # A progress bar draws over its line.
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n") if line.strip()]
        last = [clip(line, LINE_CHARACTERS) for line in lines[-OUTPUT_LINES:]]
        self._events.stream("tool.output", id=self._id, lines=last)
