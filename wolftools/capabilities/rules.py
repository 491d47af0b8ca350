"""The owner's rules: `tool` allows every call of a tool, and `tool(pattern)` some of them."""

import re
from dataclasses import dataclass
from pathlib import Path

from wolftools.capabilities.calls import Caller
from wolftools.workspace.errors import InputError
from wolftools.workspace.files import check_version, read_json, write_json
from wolftools.workspace.jsontext import Json
from wolftools.workspace.locks import locked
from wolftools.workspace.names import encode_name
from wolftools.workspace.paths import Workspace
from wolftools.workspace.shapes import check_shape

VERSION = 1

_RULE = re.compile(r"([\w*][\w*-]*)(?:\((.+)\)|:(.+))?", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    pattern: str | None  # `*` stands for anything; `\*` and `\\` for themselves.

    @property
    def exact(self) -> bool:
        return self.pattern is not None and len(_pieces(self.pattern)) == 1

    def matches(self, subject: str) -> bool:
        return self.pattern is None or wildcard_match(self.pattern, subject)


def check_rule(text: str) -> Rule:
    match = _RULE.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text[:80]!r} is not a rule; write a tool's name, or narrow it as in shell_exec(make *)")
    return Rule(match[0], match[1], match[2] or match[3])


def exact_rule(tool: str, subject: str) -> str:
    return f"{tool}({literal(subject)})"


def literal(text: str) -> str:
    return re.sub(r"[*\\]", r"\\\g<0>", text)


def wildcard_match(pattern: str, text: str) -> bool:
    first, *others = _pieces(pattern)
    if not others:
        return text == first
    *middle, last = others
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)


def _pieces(pattern: str) -> list[str]:
    """The literal text between the wildcards."""
    pieces = [""]
    for token in re.findall(r"\\[*\\]|.", pattern, re.DOTALL):
        if token == "*":
            pieces.append("")
        else:
            pieces[-1] += token[-1]
    return pieces


def rules_for(workspace: Workspace, caller: Caller, tool: str) -> list[Rule]:
    """The rules that name this tool. What the owner allows themselves does not extend to guests."""
    rules = [check_rule(text) for text in (*caller.allow, *_session_rules(workspace, caller.session))]
    for text in [] if caller.guest else workspace.config.strings("allow"):
        try:
            rules.append(check_rule(text))
        except InputError as error:
            raise InputError(f'{workspace.config_file}: in "allow", {error}', code="bad_config") from None
    return [rule for rule in rules if wildcard_match(rule.tool, tool)]


def allow_always(workspace: Workspace, rule: str) -> None:
    def add(config: Json) -> None:
        config["allow"] = list(dict.fromkeys([*workspace.config.strings("allow"), rule]))

    workspace.update_config(add)


def allow_in_session(workspace: Workspace, session: str, rule: str) -> None:
    with locked(workspace.lock_file("session-rules")):
        rules = list(dict.fromkeys([*_session_rules(workspace, session), rule]))
        write_json(_session_file(workspace, session), {"version": VERSION, "allow": rules})


def _session_rules(workspace: Workspace, session: str | None) -> list[str]:
    if not session:
        return []
    path = _session_file(workspace, session)
    stored = read_json(path)
    check_version(stored, VERSION, path)
    check_shape(stored, {"allow": list[str] | None}, path)
    return list(stored.get("allow") or [])


def _session_file(workspace: Workspace, session: str) -> Path:
    return workspace.store / "approvals/sessions" / f"{encode_name(session)}.json"
