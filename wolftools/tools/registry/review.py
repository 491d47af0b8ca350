"""What the owner is shown of a skill before it takes effect."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from wolftools.base.diffs import patch_lines, unified
from wolftools.base.files import decode
from wolftools.base.frontmatter import parse_front_matter
from wolftools.base.text import one_line, some_of, visible
from wolftools.tools.registry.installing import Candidate, Installed, Update

COMPARED_LINES = 3000
NAMES_SHOWN = 30

_PERMISSION_KEYS = ("allowed-tools", "allowed_tools", "permissions", "hooks", "always", "config")
_PROSE = (".md", ".txt", ".rst", ".csv", ".png", ".jpg", ".jpeg", ".gif", ".pdf")
_UNSEEN = re.compile("[\u200b\u2060-\u2064\U000e0000-\U000e01ef]")  # A model reads these, and a terminal shows nothing.


def is_code(file: PurePath, data: bytes) -> bool:
    """Anything that is not plainly for reading."""
    prose = file.suffix.lower() in _PROSE or file.name.upper() in ("LICENSE", "_META.JSON")
    return not prose or data.startswith(b"#!") or "plugin" in file.parts[-3:-1]


def code_files(candidate: Candidate) -> list[str]:
    return [name for name, file in candidate.files.items() if file.is_executable or is_code(PurePath(name), file.data)]


def review_new(candidate: Candidate) -> str:
    """The summary comes last, beside the question, where a long SKILL.md cannot push it out of sight."""
    return "\n".join([show_files(candidate, [candidate.declared.source.name]), *_summary(candidate)])


def review_update(update: Update) -> str:
    candidate, lines = update.candidate, []
    for name, old in update.changed.items():
        new = candidate.files[name].data if name in candidate.files else None
        before, after = (patch_lines(_text(data or b"")) for data in (old, new))
        labels = ("/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}")
        lines.append(_quoted(unified(before, after, *labels, max_lines=COMPARED_LINES) or f"{name} has changed"))
    lines += _summary(candidate)
    if update.before.commit:
        lines.append(f"  It replaces {update.before.commit[:12]}")
    if changed_code := [name for name in code_files(candidate) if name in update.changed]:
        lines.append(f"  New or changed code: {_names(changed_code)}")
    if update.kept_edits:
        lines.append(f"  Your edits are kept: {_names(update.kept_edits)}")
    return "\n".join(lines)


def show_files(candidate: Candidate, names: list[str]) -> str:
    return "\n".join(f"{name}:\n{_quoted(_text(candidate.files[name].data))}" for name in names)


def origin(record: Installed) -> str:
    place = f"{record.path} of {record.source}" if record.path else record.source
    return _line(f"{place}, at {record.commit[:12]}" if record.commit else place)


def _summary(candidate: Candidate) -> Iterator[str]:
    declared, code = candidate.declared, code_files(candidate)
    yield f"{candidate.name}, from {origin(candidate.record)}"
    if candidate.record.commit and candidate.record.origin.is_local:
        yield "  What is not committed there is left out"
    yield f"  Files: {_names(list(candidate.files))}"
    for reason in dict.fromkeys(candidate.left_out.values()):
        yield f"  Left out, as {reason}: {_names([name for name, why in candidate.left_out.items() if why == reason])}"
    if declared.patterns:
        yield f"  It blocks or questions calls that match: {_names([found.pattern for found in declared.patterns])}"
    front = parse_front_matter(decode(candidate.files[declared.source.name].data, candidate.name), candidate.name)
    if asked := [key for key in _PERMISSION_KEYS if front.get(key)]:
        yield f"  It asks for permissions, and is given none: {_names(asked)}"
    if declared.secrets:
        yield f"  It asks for keys, and is given none: {_names(list(declared.secrets))}"
    if declared.tools:
        yield f"  Tools, which ask until you allow them: {_names([tool.name for tool in declared.tools])}"
    yield f"  It has code: {_names(code)}" if code else "  It has no code"


def _text(data: bytes) -> str:
    text = decode(data, "", lenient=True)
    # A shell runs a script that has a NUL in it, so that alone must not keep a file from being read.
    is_binary = text.count("\0") + text.count("\ufffd") > len(text) / 10
    return f"(not text: {len(data):,} bytes)\n" if is_binary else text


def _quoted(text: str) -> str:
    """Marked on each line, so that it cannot pose as our words."""
    return "\n".join(f"  | {line}" for line in _spelt_out(text).removesuffix("\n").split("\n"))


def _names(names: list[str]) -> str:
    return _line(some_of(names, NAMES_SHOWN))


def _line(text: str) -> str:
    return _spelt_out(one_line(text))


def _spelt_out(text: str) -> str:
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], visible(text))
