"""Reading heartbeat.md. One entry that cannot be read does not stop the others."""

import re
from collections.abc import Iterator
from itertools import count

from msgspec import Struct, field
from msgspec.structs import replace

from wolftools.automation.jobs.terms import Terms, parse_budget, slug
from wolftools.automation.schedule.reminders import Reminder
from wolftools.automation.schedule.slots import Schedule, parse_schedule
from wolftools.base.control import parse_duration
from wolftools.base.errors import InputError, warn
from wolftools.base.spelling import likely
from wolftools.tools.gate.rules import check_rule

Line = tuple[int, str]

_HEADING = re.compile(r" {0,3}##(?!#)(.*)")
_OTHER_HEADING = re.compile(r"\s*+#++(.*)")
_NAMES = (
    *("run", "if", "unless", "tail", "to", "model", "session", "timeout", "budget", "allow", "file", "dir"),
    *("in", "until"),
    *("mode", "project", "icon"),
)
_SETTING = re.compile(rf"\s*({'|'.join(_NAMES)})\s*:(.*)", re.IGNORECASE)
_TIMED = re.compile(r"(?:once|every|hourly|daily|nightly|weekday|weekly|monthly|cron)\s*+\(\D*+\d.*", re.IGNORECASE)
_LATE_SETTING = re.compile(r"(?:budget|timeout): *+\$?\d\S*+|(?:allow: *+\w++\(|run: ).*")
_REPEATABLE = ("if", "unless", "allow", "file", "dir")


class Entry(Struct, frozen=True):
    """Something to do on a schedule."""

    id: str
    name: str
    schedule: Schedule
    line: int | None = None  # None for what is not written in heartbeat.md.
    prompt: str = ""
    command: str | None = None
    conditions: tuple[tuple[str, str], ...] = ()  # "if" or "unless", and a command.
    tail: str | None = None  # A log whose new lines are the commands' input.
    paths: tuple[str, ...] = ()
    to: str | None = None
    terms: Terms = field(default_factory=Terms)
    reminder: Reminder | None = None


def parse_heartbeat(text: str, source: object) -> tuple[list[Entry], list[InputError]]:
    entries: dict[str, Entry] = {}
    problems = []
    opened = text.find("<!--", max(text.rfind("-->"), 0))
    if opened >= 0 and any(map(_starts_a_job, text[opened:].split("\n"))):
        number = text.count("\n", 0, opened) + 1
        problems.append(InputError(f"{source}: line {number}: this comment hides all below it; close it with -->"))
    for heading, *body in _sections(text):
        try:
            entry = _entry(heading, body, source)
        except InputError as error:
            problems.append(InputError(f"{source}: {error}"))
            continue
        spare_ids = (entry.id if number == 1 else f"{entry.id}-{number}" for number in count(1))
        unique = next(candidate for candidate in spare_ids if candidate not in entries)
        entries[unique] = replace(entry, id=unique)
    return list(entries.values()), problems


def switched_off(text: str, entry_id: str, source: object) -> str:
    """The text with one entry turned into a comment, from which the owner can bring it back."""
    entries = parse_heartbeat(text, source)[0]
    start = next((entry.line for entry in entries if entry.id == entry_id), None)
    if not start:
        raise InputError(f"{source} has no entry {entry_id[:80]!r}; wolf-cron list shows what is scheduled")
    section = next(section for section in _sections(text) if section[0][0] == start)
    end, lines = max(number for number, line in section if line), text.split("\n")
    inside = [line.replace("-->", "-- >") for line in lines[start - 1 : end]]
    changed = "\n".join([*lines[: start - 1], "<!--", *inside, "-->", *lines[end:]])
    if _essence(parse_heartbeat(changed, source)[0]) != _essence([e for e in entries if e.id != entry_id]):
        raise InputError(f"{source}: line {start}: a comment runs across the edge of this entry; remove it by hand")
    return changed


def _essence(entries: list[Entry]) -> list[Entry]:
    return [replace(entry, id="", line=None) for entry in entries]


def _sections(text: str) -> Iterator[list[Line]]:
    """Each heading with the lines under it. Comments go, but lines keep their numbers."""
    text = re.sub(r"<!--.*?(?:-->|\Z)", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.DOTALL)
    section: list[Line] = []
    lines = [line.rstrip() for line in text.split("\n")]
    in_code = _fenced_lines(lines)
    for index, line in enumerate(lines):
        if index not in in_code and (_title(line) is not None or _lacks_its_mark(line)):
            if section:
                yield section
            section = [(index + 1, line)]
        elif section and (index in in_code or line.strip() != "---"):
            section.append((index + 1, line))
    if section:
        yield section


def _title(line: str) -> str | None:
    """What a heading says. At a level other than two it counts only if it ends in a schedule, or nearly."""
    if heading := _HEADING.fullmatch(line):
        return heading[1].strip("# \t")
    if heading := _OTHER_HEADING.fullmatch(line):
        title = heading[1].strip("# \t")
        _, bar, written = (part.strip(" *\xa0") for part in title.rpartition("|"))
        if _TIMED.fullmatch(written) or (bar and (written.lower() == "startup" or _nearly_timed(written))):
            return title
    return None


def _nearly_timed(written: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]++[\s(]++(?:[A-Za-z]++ )?\d\d?:\d\d\)?", written))


def _lacks_its_mark(line: str) -> bool:
    """A name and a schedule alone on a line, perhaps in bold. A row of a table starts with a bar."""
    name, bar, written = line.strip(" *_").rpartition("|")
    return bool(bar and "|" not in name and ":" not in name and _TIMED.fullmatch(written.strip()))


def _fenced_lines(lines: list[str]) -> set[int]:
    """The lines inside closed code fences. One left open must not swallow the jobs below it."""
    fenced: set[int] = set()
    opened, fence = 0, None
    for index, line in enumerate(lines):
        if fence and line == fence:
            fenced.update(range(opened, index))
            fence = None
        elif fence and _starts_a_job(line):
            fence = None
        elif not fence and (opening := re.fullmatch(r"(`{3,}|~{3,})[^`]*", line)):
            opened, fence = index, opening[1]
    return fenced


def _starts_a_job(line: str) -> bool:
    heading = _HEADING.fullmatch(line)
    try:
        return bool(heading and parse_schedule(heading[1].rpartition("|")[2]))
    except InputError:
        return False


def _entry(heading: Line, body: list[Line], source: object) -> Entry:
    number, title = heading[0], _title(heading[1])
    try:
        if title is None:
            raise InputError("this looks like an entry, but is no heading; start the line with ##")
        name, _, written = title.rpartition("|")
        schedule = parse_schedule(written)
        name = " ".join(name.split()) or schedule.text
        entry = Entry(slug(name), name, schedule, line=number)
        seen = set()
        for index, (number, line) in enumerate(body):
            if setting := _SETTING.fullmatch(line):
                key = setting[1].lower()
                if key in seen and key not in _REPEATABLE:
                    raise InputError(f"{key}: is given twice; keep one")
                seen.add(key)
                entry = _with_setting(entry, key, setting[2].strip())
                if entry.command and entry.terms.has_goal:
                    raise InputError("in: and until: are for a prompt, and run: has none; keep one kind")
            elif line:
                _refuse_misspelt(line)
                if entry.command:
                    fix = "to give the model this and the command's output, write if: in place of run:"
                    warn(f"{source}: line {number}: this text is ignored, as run: calls no model; {fix}")
                in_code = _fenced_lines([text for _, text in body[index:]])
                for offset, (late, text) in enumerate(body[index:]):
                    if offset not in in_code and _LATE_SETTING.fullmatch(text):
                        warn(f"{source}: line {late}: this is read as prompt; a setting goes right under the heading")
                return replace(entry, prompt="\n".join(line for _, line in body[index:]).strip())
    except InputError as error:
        raise InputError(f"line {number}: {error}") from None
    return entry


def _refuse_misspelt(line: str) -> None:
    """Sent as a prompt, a misspelt `run:`, `unless:` or `budget:` would cost what it was meant to save."""
    label = re.match(r"\s*+(?:[-*] )?\**+([A-Za-z_-]{3,12})\**+\s*+:", line)
    if not label or (label[1].istitle() and label[1].lower().removesuffix("s") in _NAMES):  # "Files:" is prose.
        return
    if label[1] in _NAMES:
        raise InputError(f"{label[1]}: is not read in a list or in bold; start the line with it")
    if meant := likely(label[1].lower(), _NAMES[:-3]):
        raise InputError(f"{label[1]}: is not a setting; write {meant}: or, if the prompt starts so, reword it")


def _with_setting(entry: Entry, key: str, value: str) -> Entry:
    if key in ("mode", "project", "icon"):  # Wolffish's own, with no meaning here.
        return entry
    if not value or "\0" in value:
        raise InputError(f"{key}: needs a value; give one or delete the line")
    if code := re.fullmatch(r"`([^`]+)`", value):
        value = code[1]
    match key:
        case "run":
            return replace(entry, command=value)
        case "if" | "unless":
            return replace(entry, conditions=(*entry.conditions, (key, value)))
        case "tail":
            return replace(entry, tail=value)
        case "file" | "dir":
            return replace(entry, paths=(*entry.paths, value))
        case "to":
            return replace(entry, to=value)
    return replace(entry, terms=_with_term(entry.terms, key, value))


def _with_term(terms: Terms, key: str, value: str) -> Terms:
    match key:
        case "model":
            return replace(terms, model=value)
        case "session":
            return replace(terms, session=value)
        case "in":
            return replace(terms, project=value)
        case "until":
            return replace(terms, until=value)
        case "timeout":
            return replace(terms, seconds=parse_duration(value))
        case "budget":
            tokens, cost = parse_budget(value)
            return replace(terms, budget_tokens=tokens, budget_cost=cost)
    return replace(terms, allow=[*terms.allow, *_rules(value)])


def _rules(value: str) -> list[str]:
    """Rules are separated by commas, except inside brackets."""

    rules = [rule.strip() for rule in re.findall(r"(?:\([^()]*\)|[^,])+", value) if rule.strip()]
    for rule in rules:
        check_rule(rule)
    return rules
