"""A prompt as a markdown page: comments that explain it, then its literal text in the order sent."""

from pathlib import Path
from typing import Any

from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.messages import Block, Message, block_text, blocks
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import fenced, one_line, visible


def render_heading(workspace: Workspace, context: Json, path: Path) -> str:
    tokens, left_out = context["tokens"], context.get("left_out", {})
    sections = {name: size for name, size in tokens.items() if name not in ("total", "budget")}
    lines = [
        f"Debug Snapshot: {path.stem.removeprefix('context-')}",
        f"Turn ID: {context['turn_id']}",
        f"Token budget: {tokens['total']} / {tokens['budget']} used",
        f"Session: {'none, bare' if context.get('bare') else context['session']}",
        f"Sections: {_pairs(sections)}",
        *([f"Thresholds: {_pairs(context['thresholds'])}"] if context.get("thresholds") else []),
        *(f"Memory: {_fragment(workspace, item)}" for item in context["memory"]),
        *(f"Skill: {item.get('score', '-')} {item['name']}" for item in context["skills"]),
        *(f"Memory left out: {_fragment(workspace, item)}" for item in _objects(left_out.get("memory"))),
        *(f"Skill left out: {item.get('score')} {item.get('name')}" for item in _objects(left_out.get("skills"))),
        *(f"Cut: {note}" for note in context["cut"] or ["nothing"]),
        *([f"Prefix reset: {context['reset']}"] if context.get("reset") else []),
        *(["Tainted: the prompt holds text from outside"] if context["tainted"] else []),
    ]
    return "".join(f"<!-- {one_line(line)} -->\n" for line in lines) + "\n"


def render_body(context: Json) -> str:
    """Each part is fenced, so that nothing in it can pass for a heading or a comment of the page."""
    *earlier, newest = context["messages"]
    parts = []
    if context["system"]:
        parts.append(f"## system\n\n{fenced(context['system'])}")
    if context["tools"]:
        parts.append("## tools\n\n" + fenced("\n".join(to_json(tool) for tool in context["tools"]), "json"))
    if earlier:
        parts += ["<history>", *map(_message, earlier), "</history>"]
    return visible("\n\n".join([*parts, _message(newest)])) + "\n"


def _message(message: Message) -> str:
    return "\n\n".join([f"## {message['role']}", *(fenced(block_text(b), _label(b)) for b in blocks(message))])


def _label(block: Block) -> str:
    return "" if block["type"] == "text" else block["type"]


def _fragment(workspace: Workspace, item: Json) -> str:
    source = f"{workspace.relative(Path(str(item['source'])))}:{item.get('line', 1)}" if "source" in item else "added"
    return f"{item.get('score', '-')} {source}" + (f" ({item['reason']})" if item.get("reason") else "")


def _pairs(values: Json) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _objects(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
