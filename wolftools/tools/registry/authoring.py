"""Help for whoever writes a capability: a skeleton to start from, and what is wrong with one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from wolftools.base.errors import InputError
from wolftools.base.files import read_text, write_file
from wolftools.base.frontmatter import parse_front_matter
from wolftools.base.names import check_name
from wolftools.base.text import estimate_tokens
from wolftools.tools.mcp.servers import is_listed
from wolftools.tools.registry.catalog import Catalog, is_switched_off
from wolftools.tools.registry.declarations import Capability, Tool, tool_name_from
from wolftools.workspace.paths import Workspace

LONG_INSTRUCTIONS_TOKENS = 5000
KNOWN_KEYS = (
    *("name", "description", "triggers", "always", "tools", "secrets", "requires", "config"),
    *("danger_patterns", "confirm_patterns"),
)
KNOWN_TOOL_KEYS = ("name", "description", "parameters", "effect", "repeatable", "outside", "upfront", "timeout")

_SKILL = """\
---
name: "{name}"
description: Say in one line what {name} does and when to use it
triggers: ["{name}"]
---
Tell the agent here how to use these tools well. wolf-skill(5) describes this file.
"""
_PLUGIN = '''\
"""Each public function is a tool. Its signature and docstring are what the model sees."""

from wolftools.api import ToolError, tool


@tool(effect="read")  # Without an effect, every call needs approval.
def {function}(name: str = "world") -> str:
    """Greet someone.

    Args:
        name: Who to greet.
    """
    if not name.strip():
        raise ToolError("the name is blank")
    return f"Hello, {{name}}!"
'''


@dataclass(frozen=True)
class Remark:
    level: Literal["error", "warning"]
    source: Path
    message: str


def create_skeleton(workspace: Workspace, catalog: Catalog, name: str) -> tuple[Path, str]:
    """Write a working capability, and return its folder and the name of its tool."""
    folder = workspace.cerebellum / check_name(name, "a capability's")
    if folder.exists() or name in catalog.capabilities:
        taken = catalog.capabilities[name].source if name in catalog.capabilities else folder
        raise InputError(f"{taken} is already the capability {name}; choose another name")
    function = re.sub(r"^(?=[\d_])", "tool", tool_name_from(name).replace("-", "_"))[:58] + "_hello"
    write_file(folder / "plugin/tools.py", _PLUGIN.format(function=function))
    write_file(folder / "SKILL.md", _SKILL.format(name=name))
    return folder, function


def lint(workspace: Workspace, catalog: Catalog, target: str | None) -> list[Remark]:
    """What is wrong with every capability, or with one given by name or path. No plugin code runs."""
    remarks = [Remark("error", source, problem) for source, problem in catalog.problems]
    for capability in catalog.capabilities.values():
        remarks += _remarks(workspace, catalog, capability)
    if target is None:
        return remarks
    sources = {c.source for c in catalog.capabilities.values()} | {source for source, _ in catalog.problems}
    chosen = {source for source in sources if _is_called(source, target)}
    chosen |= {capability.source for capability in catalog.capabilities.values() if capability.name == target}
    if not chosen:
        raise InputError(
            f"no capability {target[:80]!r} is in brain/cerebellum/, skills/ or tools/ of {workspace.root}; "
            "put it there, as a folder with a SKILL.md or as tools/NAME.py"
        )
    return [remark for remark in remarks if remark.source in chosen]


def _is_called(source: Path, target: str) -> bool:
    own = source.parent if source.suffix.lower() == ".md" else source
    return target in (own.name, own.stem) or Path(target).resolve() in (own.resolve(), source.resolve())


def _remarks(workspace: Workspace, catalog: Catalog, capability: Capability) -> Iterator[Remark]:
    source = capability.source
    for tool in capability.tools:
        if tool.problem and tool.problem not in capability.problems and not is_switched_off(workspace, tool):
            yield Remark("error", source, f"{source}: {tool.name} is unavailable: {tool.problem}")
    is_own = not (capability.server or capability.is_installed)
    warnings = [warning for tool in capability.tools for warning in _tool_warnings(tool)] if is_own else []
    warnings += [
        f"it requires {name}, which is missing" for name in capability.requires if name not in catalog.capabilities
    ]
    warnings += _file_warnings(capability) if capability.folder else []
    if capability.server and not capability.problems and not is_listed(workspace, capability.server):
        warnings.append(f"the tools of {capability.name} are not known yet; run wolf-tool refresh")
    elif not capability.server and not capability.folder and not capability.tools:
        warnings.append("it has no public function, and so no tool")
    yield from (Remark("warning", source, f"{source}: {warning}") for warning in warnings)


def _tool_warnings(tool: Tool) -> Iterator[str]:
    if not tool.description:
        yield f"{tool.name} has no description, so the model must guess; add one, or a docstring"
    if tool.effect == "unknown":
        yield f"{tool.name} declares no effect, so every call asks; if it only reads, give it the effect read"


def _file_warnings(capability: Capability) -> Iterator[str]:
    front = parse_front_matter(read_text(capability.source), capability.source)
    if not front.get("description"):
        yield "it has no `description`, so it will rarely be chosen; add one to the front matter"
    yield from misspelt_keys(front)
    if estimate_tokens(capability.instructions()) > LONG_INSTRUCTIONS_TOKENS:
        yield f"its instructions pass {LONG_INSTRUCTIONS_TOKENS} tokens; move the detail to references/"


def misspelt_keys(front: dict[str, Any]) -> Iterator[str]:
    yield from _misspelt(front, KNOWN_KEYS)
    for entry in front.get("tools") or []:
        yield from _misspelt(entry, KNOWN_TOOL_KEYS) if isinstance(entry, dict) else ()


def _misspelt(keys: dict[str, object], known: tuple[str, ...]) -> Iterator[str]:
    for key in keys:
        if key not in known and (close := get_close_matches(str(key), known, n=1, cutoff=0.75)):
            yield f"`{key}` is ignored; did you mean `{close[0]}`?"
