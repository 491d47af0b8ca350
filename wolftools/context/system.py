"""The system prompt, and the clock that goes with each message.

What stays true, such as the machine and a trusted project's AGENTS.md, joins the stable prefix, and the rest the clock.
"""

import os
import sys
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from wolftools.base.conflicts import agreed
from wolftools.base.files import home_relative, read_text
from wolftools.base.text import (
    byte_length,
    escape_sections,
    estimate_tokens,
    fit_middle,
    one_line,
    tidy_markdown,
    visible,
)
from wolftools.context.budget import Budget
from wolftools.memory.formats.project_notes import prompt_text
from wolftools.memory.recall.core import core_memory
from wolftools.records.messages import Message, block_text, blocks
from wolftools.records.stages import Request
from wolftools.tools.registry.catalog import Catalog
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of, repository_of

GUEST_NOTE = "You are talking with a guest, not your owner. Share nothing about your owner."
DESCRIPTION_LENGTHS = (140, 90, 60, 35)  # Tried in turn until the list of capabilities fits.
MAX_LISTED, MAX_SCANNED, NAME_CHARACTERS = 40, 2000, 50
SANDBOX_NOTE = "The sandbox has no network but loopback and allowed hosts. /tmp is read-only; $TMPDIR lasts one call."
CODING_NOTE = "In code, read before editing, run the tests, say what was not checked."


def machine(workspace: Workspace) -> str:
    system = "macOS" if sys.platform == "darwin" else os.uname().sysname
    sandbox = "" if workspace.config.sandbox is False else f"{SANDBOX_NOTE} "
    return (
        f"You run on {system}, with bash. "
        f"Your files are in {home_relative(workspace.root)}; write freely to its scratch/.\n"
        f"{sandbox}cd does not last. {CODING_NOTE}\n"
    )


def folder_listing(workspace: Workspace, request: Request, earlier: list[Message]) -> str:
    """What the working folder holds, unless the conversation says so already."""
    folder = Path(os.path.realpath(request.directory))
    if request.guest or not _may_be_listed(workspace, folder):
        return ""
    try:
        with os.scandir(folder) as entries:
            shown = (entry for entry in islice(entries, MAX_SCANNED) if not entry.name.startswith("."))
            names = sorted(f"{entry.name}/" if os.path.isdir(entry) else entry.name for entry in shown)
    except OSError:
        return ""
    listed = [one_line(workspace.secrets.redact(name), NAME_CHARACTERS) for name in names[:MAX_LISTED]]
    if len(names) > MAX_LISTED:
        listed.append("and more")
    listing = f"\n<folder>{escape_sections(visible(', '.join(listed)))}</folder>"
    sent = [block_text(block) for message in earlier for block in blocks(message) if block.get("part") == "context"]
    last = next((text for text in reversed(sent) if "\n<folder>" in text), "")
    return listing if names and listing not in last else ""


def _may_be_listed(workspace: Workspace, folder: Path) -> bool:
    """Not where the gate might ask, or where a stranger chose the names."""
    received = [*(path for path, outside in workspace.config.sources if outside), *workspace.received_folders()]
    if any(folder.is_relative_to(os.path.realpath(path)) for path in received):
        return False
    if folder.is_relative_to(workspace.root):
        return False
    home = Path(os.path.realpath(Path.home()))
    parts = folder.relative_to(home).parts if folder.is_relative_to(home) else folder.parts
    return not any(part.startswith(".") or part in ("Library", "snap") for part in parts)


def clock(workspace: Workspace, request: Request, now: datetime, cwd: Path, *, can_ask: bool) -> str:
    """A guest is told only the time."""
    weekday = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")[now.weekday()]
    facts = [f"{weekday} {now:%Y-%m-%d %H:%M %Z}"]
    if not request.guest:
        facts += [
            f"working in {home_relative(cwd)}",
            _project(workspace, cwd),
            _shell(),
            _who_can_answer(request, can_ask),
        ]
    return f"<clock>{escape_sections(visible(', '.join(filter(None, facts))))}</clock>"


def _project(workspace: Workspace, cwd: Path) -> str:
    trusted = project_of(workspace, cwd)
    root = trusted or repository_of(cwd)
    if not root or (not trusted and cwd.resolve().is_relative_to(workspace.root)):
        return ""
    kind = "trusted project" if trusted else "untrusted repository"
    return f"the root of {'a' if trusted else 'an'} {kind}" if root == cwd else f"in the {kind} {home_relative(root)}"


def _shell() -> str:
    name = os.path.basename(os.environ.get("SHELL", ""))
    return "" if name in ("", "sh", "bash") else f"the owner's shell is {name}"


def _who_can_answer(request: Request, can_ask: bool) -> str:
    meta = request.extra.get("meta")
    if isinstance(meta, dict) and meta.get("scheduled"):
        return "nobody is there to ask"
    if can_ask:
        return "the owner is there to ask"
    return "the owner is in a chat" if "channel" in request.scope else "approvals will wait for the owner"


class System(Struct):
    sections: dict[str, str] = {}
    cut: list[str] = []
    losses: dict[str, str] = {}  # The files that only the owner can shorten, each with what to tell them.
    outside: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.sections.values())


def tagged(name: str, text: str) -> str:
    return f"<{name}>\n{escape_sections(visible(text))}\n</{name}>"


def build_system(
    workspace: Workspace, catalog: Catalog, budget: Budget, *, guest: bool, cwd: Path | None = None
) -> System:
    system = System()
    texts = {}
    for name, path in (("identity", workspace.soul), ("user", workspace.user), ("agents", workspace.agents)):
        whole = GUEST_NOTE if guest and name == "user" else tidy_markdown(agreed(read_text(path), path))
        texts[name] = fit_middle(whole, budget.sections[name], f"{workspace.relative(path)} is over its budget")
        if texts[name] != whole:
            system.cut.append(f"the middle of {workspace.relative(path)}, over {budget.sections[name]} tokens")
            system.losses[str(path)] = (
                f"{path} is about {estimate_tokens(whole):,} tokens, and its middle is cut to fit "
                f'{budget.sections[name]:,}; shorten it, or raise "context.sections.{name}" in {workspace.config_file}'
            )
    if not guest:
        core = core_memory(workspace, budget.sections["core_memory"])
        texts["memory"], system.outside = core.text, core.outside
        system.cut += core.cut
    place = "" if guest else machine(workspace)
    texts["tools"] = (place + _other_capabilities(catalog, budget.sections["capabilities"], system.cut)).strip()
    if cwd and project_of(workspace, cwd, guest=guest):
        texts["project"] = _project_section(workspace, cwd, budget.sections["project"], system)
    system.sections = {name: tagged(name, workspace.secrets.redact(text)) for name, text in texts.items() if text}
    return system


def _project_section(workspace: Workspace, cwd: Path, room: int, system: System) -> str:
    from wolftools.context.instructions import instruction_files, instruction_texts  # Most turns are in no project.

    files = instruction_files(workspace, cwd)
    whole = "\n\n".join(instruction_texts(files))
    if (fitted := fit_middle(whole, room, "read the file for the rest")) != whole:
        names = " with ".join(map(str, files))
        system.cut.append(f"the middle of {names}, over {room} tokens")
        system.losses[names] = (
            f"{names} is about {estimate_tokens(whole):,} tokens, and its middle is cut to fit {room:,}; "
            f'shorten it, or raise "context.sections.project" in {workspace.config_file}'
        )
    return "\n\n".join(filter(None, [fitted, prompt_text(workspace, cwd)]))


def _other_capabilities(catalog: Catalog, room: int, cut: list[str]) -> str:
    others = sorted((name, c.description) for name, c in catalog.capabilities.items() if not c.always)
    if not others:
        return ""
    heading = "More capabilities, to load by name:\n"
    for length in DESCRIPTION_LENGTHS:
        lines = "\n".join(f"- {name}: {one_line(description, length)}" for name, description in others)
        if estimate_tokens(lines) <= room:
            return heading + lines
    names = ", ".join(name for name, _ in others)
    cut.append("the descriptions of capabilities" + (", and some names" if byte_length(names) > room * 4 else ""))
    return heading + fit_middle(names, room, "no room for more names")
