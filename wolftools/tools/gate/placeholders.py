"""Refusing a call that would save a mask, or another placeholder for real text, before it is asked for."""

import os
from itertools import dropwhile
from pathlib import Path

from wolftools.base.errors import InputError, WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.saved import LOST, Saved
from wolftools.base.text import lazy_regex
from wolftools.tools import folding, writing
from wolftools.tools.caller import Caller
from wolftools.tools.gate.protected import why_unreadable
from wolftools.tools.gate.rules import Findings, Proposal
from wolftools.tools.gate.shell_syntax import SimpleCommand
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace
from wolftools.workspace.secrets import MASK

_SEARCH = lazy_regex(r"(?:git |xargs )?(?:[ef]?grep|rg) ")
_RUNS_NOTHING = lazy_regex(r"""(?:'[^']*'|"[^"`$]*"|[^'"])*""")


def refuse_in_arguments(call: Proposal, _: Findings) -> None:
    _refuse_any_in(to_json(call.arguments))


def refuse_in_write(call: Proposal, findings: Findings) -> None:
    if call.tool.capability == "filesystem":  # Its tools put a masked value back where they can.
        _try_write(call.workspace, Path(findings.subject), call.arguments, call.caller)
    else:
        refuse_in_arguments(call, findings)


def refuse_in_command(_: Proposal, findings: Findings) -> None:
    assert findings.line
    if findings.only_looks:
        return
    text = findings.line.text
    if "<<" not in text:  # A here-document may hold a script that searches.
        text = "".join(map(_less_a_search, findings.line.commands))
    _refuse_any_in(text.replace("\\", ""))


def _less_a_search(command: SimpleCommand) -> str:
    """Searching for a mask saves none."""
    text = "".join(token.text for token in command.tokens)
    if not _SEARCH.match(text.lstrip(" \t")):
        return text
    rest = dropwhile(
        lambda token: token.kind in ("space", "word") and _RUNS_NOTHING.fullmatch(token.text), command.tokens
    )
    return "".join(token.text for token in rest)


def _refuse_any_in(text: str) -> None:
    if MASK in text:
        raise WolfError(f"nothing ran: {writing.MASK_ADVICE}")
    if LOST in text:
        raise WolfError(f"nothing ran: {writing.LOST_ADVICE}")
    if writing.CUT_NOTE.search(text):
        raise WolfError(f"nothing ran: {writing.CUT_ADVICE}")
    if folding.NOTE.search(text):
        raise WolfError(f"nothing ran: {folding.ADVICE}")


def _try_write(workspace: Workspace, file: Path, arguments: Json, caller: Caller) -> None:
    try:
        data = writing.start_of(file)
    except OSError:
        return  # The tool says why.
    if MASK in to_json(arguments) and _holds_a_key_of_the_environment(workspace, Saved(data).text):
        raise WolfError(f"{file} is unchanged: {writing.MASK_ADVICE}")
    # A refusal would let its lines be guessed. The tool checks too.
    if caller.guest or why_unreadable(workspace, file):
        return
    try:
        writing.after_call(file, data, arguments, Masks(workspace, caller.cwd, file.parent))
    except InputError as error:
        if error.code == "unfaithful":
            raise WolfError(f"{file} is unchanged: {error}") from None


def _holds_a_key_of_the_environment(workspace: Workspace, text: str) -> bool:
    """A tool's process is not given these, so it could not put one back."""
    secrets = workspace.secrets
    withheld = [value for value in os.environ.values() if value not in secrets.stored.values()]
    return any(key in text and any(key in value for value in withheld) for key in secrets.values)
