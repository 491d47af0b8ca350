"""Editing iCalendar text by whole lines, so that whatever we do not know stays as it was written."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

from wolftools.addons.calendars.events import icalendar, is_text, parse_event, value_of
from wolftools.api import ToolError

EMPTY = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//wolftools//EN\r\nEND:VCALENDAR\r\n"

_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL
_EVENT = re.compile(r"^BEGIN:VEVENT[ \t]*\r?\n(?:(?!^BEGIN:VEVENT).)*?^END:VEVENT[ \t]*\r?\n", _FLAGS)
_INNER = re.compile(r"^BEGIN:(?!VEVENT)([\w-]+)[ \t]*\n.*?^END:\1[ \t]*\n", _FLAGS)
_STAMPS = ("DTSTAMP", "LAST-MODIFIED", "CREATED", "SEQUENCE")


def text_of(data: bytes | None) -> str:
    if data is None:
        return EMPTY
    if not is_text(data) or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ToolError("the calendar's file is not in UTF-8, so it is left alone; save it as UTF-8")
    text = data.decode(errors="surrogateescape")  # A fold may split a character.
    if "\r" in text and "\n" not in text:
        raise ToolError("the calendar's lines end in CR alone, so it is left alone; save it with CRLF or LF")
    if not re.search("^END:VCALENDAR", text, _FLAGS):
        raise ToolError("the calendar's file is no whole iCalendar file, so it is left alone; mend it")
    return text


def events_in(text: str, uid: str) -> list[str]:
    """The event with that UID, and its exceptions, as they are written."""
    return [block for block in _EVENT.findall(text) if _uid(block) == uid]


def with_events(text: str, uid: str, events: list[str]) -> str:
    """The text with these in place of those that have the UID."""
    old = events_in(text, uid)
    at = text.index(old[0]) if old else list(re.finditer("^END:VCALENDAR", text, _FLAGS))[-1].start()
    rest = text[at:]
    for block in old:
        rest = rest.replace(block, "", 1)
    return text[:at] + re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", "".join(events)) + rest


def holds_nothing(text: str) -> bool:
    return not re.search("^BEGIN:(?!VCALENDAR|VTIMEZONE|STANDARD|DAYLIGHT)", text, _FLAGS)


def essence(events: list[str]) -> list[list[str]]:
    """What they say, however a server orders, quotes and stamps it."""
    found = []
    for event in events:
        lines = [re.sub(r'["\\]', "", line) for line in unfolded(event).split("\n") if _name(line) not in _STAMPS]
        found.append(sorted(" ".join(sorted(re.split("[;:]", line))) for line in lines))
    return sorted(found)


def unfolded(event: str) -> str:
    data = re.sub(rb"\r?\n[ \t]", b"", event.encode(errors="surrogateescape"))
    return data.decode().replace("\r\n", "\n")


def own_lines(event: str) -> list[str]:
    """Its properties, less those of its alarms."""
    return _INNER.sub("", unfolded(event)).split("\n")[1:-2]


def line_of(event: str, name: str) -> str:
    return next((line for line in own_lines(event) if _name(line) == name), "")


def new_event(lines: list[str]) -> str:
    return _folded(["BEGIN:VEVENT", *lines, "END:VEVENT"])


def edited(event: str, lines: list[str], without: tuple[str, ...] = ()) -> str:
    """With `lines` in place of the properties of their names."""
    names = {*map(_name, lines), *without}
    kept = [line for line in own_lines(event) if _name(line) not in names]
    inner = [line for match in _INNER.finditer(unfolded(event)) for line in match[0].split("\n")]
    return new_event([*kept, *lines, *inner])


def text_line(name: str, text: str) -> str:
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "", text)
    return f"{name}:{icalendar.vText(text).to_ical().decode()}"


def time_in(event: str, name: str) -> Any:
    """A date or a datetime, as the property has it."""
    return parse_event(f"DTSTART{line_of(event, name)[len(name) :].rstrip()}")["DTSTART"].dt


def time_line(name: str, moment: date, like: str = "", zone: tzinfo | None = None) -> str:
    """In the form that the start of the event `like` has, or else in UTC. A time with no zone is one in `zone`."""
    if not isinstance(moment, datetime):
        return f"{name};VALUE=DATE:{moment:%Y%m%d}"
    start = time_in(like, "DTSTART") if like else None
    if not isinstance(start, datetime) or line_of(like, "DTSTART").rstrip().endswith("Z"):
        return f"{name}:{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}"
    parameters = line_of(like, "DTSTART")[len("DTSTART") :].rpartition(":")[0]
    local = moment.astimezone(start.tzinfo or zone) if moment.tzinfo else moment
    return f"{name}{parameters}:{local:%Y%m%dT%H%M%S}"


def slot_line(slot: date, series: str, zone: tzinfo | None) -> str:
    """Names one occurrence of a series. Outlook gives a whole day as a midnight."""
    start = time_in(series, "DTSTART")
    if not isinstance(start, datetime):
        slot = slot.date() if isinstance(slot, datetime) else slot
    elif not isinstance(slot, datetime):
        slot = datetime.combine(slot, time(), start.tzinfo)
    return time_line("RECURRENCE-ID", slot, series, zone)


def _uid(event: str) -> str:
    return re.sub(r"\\([,;\\])", r"\1", value_of(line_of(event, "UID"), "UID"))


def _name(line: str) -> str:
    return re.split("[;:]", line, maxsplit=1)[0].upper()


def _folded(lines: list[str]) -> str:
    return "".join(icalendar.parser.Contentline(line).to_ical().decode() + "\r\n" for line in lines if line)
