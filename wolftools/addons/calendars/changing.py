"""Adding an event and changing one, and taking either back. A change is planned first, so that it can be shown."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from email.utils import parseaddr
from hashlib import sha256
from typing import NamedTuple
from uuid import uuid4

from wolftools.addons.calendars import Calendar, calendars_of, editing, name_of
from wolftools.addons.calendars.agenda import open_source
from wolftools.addons.calendars.editing import line_of, text_line, time_line
from wolftools.addons.calendars.events import Occurrence, learn_zones, read_events, value_of, zone_named
from wolftools.addons.calendars.sources import Changed, Collection, Source
from wolftools.api import Action, ToolError, Workspace, current_call, undoable
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json

_REPEATS = ("RRULE", "RDATE", "EXDATE", "EXRULE")


class Target(NamedTuple):
    calendar: Calendar
    source: Source
    collection: Collection


@dataclass
class Plan:
    target: Target
    place: str
    uid: str
    before: list[str]  # The events of that UID.
    after: list[str]
    summary: str
    details: list[str]

    @property
    def attendees(self) -> list[str]:
        lines = (line for event in self.after for line in editing.unfolded(event).split("\n"))
        found = (value_of(line, "ATTENDEE|ORGANIZER") for line in lines)
        return list(dict.fromkeys(re.sub("(?i)^mailto:", "", each) for each in found if each))

    @property
    def risk(self) -> str | None:
        """A local calendar may be synced to a server, which then does the notifying."""
        if self.attendees:
            return "it may notify the event's attendees"
        if self.target.collection.shared or self.target.calendar.shared:
            return "others share that calendar"
        return None


def plan_add(
    workspace: Workspace,
    title: str,
    start: str,
    end: str = "",
    location: str = "",
    description: str = "",
    attendees: list[str] | None = None,
    calendar: str = "",
) -> Plan:
    first = _time(workspace, start)
    last = _end(workspace, first, end, timedelta(hours=1) if isinstance(first, datetime) else timedelta(1))
    target = _target_for_new(workspace, calendar)
    uid, texts = str(uuid4()), _texts(title, location, description)
    lines = [
        f"UID:{uid}",
        time_line("DTSTAMP", datetime.now(UTC)),
        time_line("DTSTART", first),
        time_line("DTEND", last),
    ]
    if attendees:
        lines += _invitations(workspace, target.calendar, attendees)
    event = editing.new_event([*lines, *(text_line(*each) for each in texts.items())])
    summary = f'added "{title}", {_span(first, last)}, to {target.collection.name}'
    return Plan(target, target.source.place_for(target.collection, uid), uid, [], [event], summary, _shown(texts))


def plan_change(
    workspace: Workspace,
    event: str,
    on: str,
    title: str = "",
    start: str = "",
    end: str = "",
    location: str = "",
    description: str = "",
    cancel: bool = False,
    series: bool = False,
    calendar: str = "",
) -> Plan:
    texts = _texts(title, location, description)
    if not (texts or start or end or cancel):
        raise ToolError("say what to change: title, start, end, location, description or cancel")
    target, place, data, found = _find(workspace, event, _time(workspace, on), calendar)
    text = editing.text_of(target.source.load(place).data)
    before = editing.events_in(text, found.uid)
    if not before or editing.essence(before) != editing.essence(editing.events_in(editing.text_of(data), found.uid)):
        raise Changed if found.uid else ToolError("that event has no UID; change it in a calendar program")
    plain = editing.unfolded(text)
    learn_zones(plain)
    zone = zone_named(value_of(plain, "X-WR-TIMEZONE")) or workspace.timezone
    main = [each for each in before if not line_of(each, "RECURRENCE-ID")]
    if len(main) > 1 or "THISANDFUTURE" in editing.unfolded("".join(before)).upper():
        raise ToolError("that event is stored in several versions; change it in a calendar program")
    repeats = bool(main) and any(line_of(main[0], name) for name in ("RRULE", "RDATE"))
    if series and repeats and (start or end):
        raise ToolError("a whole series cannot be moved; cancel it, or move one occurrence")

    first, last = (each.date() if found.all_day else each for each in (found.start, found.end))
    summary = f'{"cancelled" if cancel else "changed"} "{found.title}", {_span(first, last)}'
    after = list(before)
    if series and repeats:
        summary, chosen = f"{summary}, with its whole series", after[:]
    elif own := _exception_for(found, before, zone):
        chosen = [own]
    elif repeats:
        times = [time_line("DTSTART", first, main[0], zone), time_line("DTEND", last, main[0], zone)]
        slot = editing.slot_line(found.slot, main[0], zone)
        chosen = [editing.edited(main[0], [slot, *times], without=(*_REPEATS, "DURATION"))]
        after += chosen
    elif main:
        chosen = main
    else:
        raise ToolError("that occurrence cannot be told from the others; change it in a calendar program")

    lines = [text_line(*each) for each in texts.items()] + (["STATUS:CANCELLED"] if cancel else [])
    if start or end:
        first, last = _moved(workspace, first, last, start, end)
        summary += f", to {_span(first, last)}"
        lines += [time_line("DTSTART", first, chosen[0], zone), time_line("DTEND", last, chosen[0], zone)]
    after = [_revised(each, lines, moved=bool(start or end)) if each in chosen else each for each in after]
    return Plan(target, place, found.uid, before, after, f"{summary}, in {target.collection.name}", _shown(texts))


def carry_out(plan: Plan) -> None:
    if plan.risk and not current_call().approved:
        raise ToolError(f"nothing was changed: {plan.risk}, so the owner must approve it", denied=True)
    state: Json = {"version": 1, "calendar": _identity(plan.target.calendar), "place": plan.place, "uid": plan.uid}
    state["own_file"] = plan.place != plan.target.collection.place
    action = Action(
        "; ".join([plan.summary, *plan.details]), state | {"events": plan.before}, state | {"events": plan.after}
    )
    with undoable(f"{__name__}:revert", [action]):
        _replace(plan.target.source, action.before, action.after)


def revert(workspace: Workspace, actions: list[Action]) -> None:
    calendars = {_identity(calendar): calendar for calendar in calendars_of(workspace)}
    for action in actions:
        if action.after["calendar"] not in calendars:
            action.skipped = "its calendar is no longer in the config"
            continue
        try:
            _replace(open_source(workspace, calendars[action.after["calendar"]]), action.after, action.before)
        except Changed:
            action.skipped = "it has been changed since"
        except ToolError as error:
            action.skipped = str(error)


def _replace(source: Source, expected: Json, wanted: Json) -> None:
    """Afterwards `wanted` has the events as they were stored, since a server may add to them."""
    place, uid = wanted["place"], wanted["uid"]
    loaded = source.load(place)
    text = editing.text_of(loaded.data)
    present = editing.essence(editing.events_in(text, uid))
    if present == editing.essence(wanted["events"]):
        return
    if present != editing.essence(expected["events"]):
        raise Changed
    text = editing.with_events(text, uid, wanted["events"])
    if wanted["own_file"] and editing.holds_nothing(text):
        source.save(place, None, loaded)
        return
    source.save(place, text.encode(errors="surrogateescape"), loaded)
    with suppress(WolfError, ToolError, OSError):  # The change is made, so the call must not fail.
        wanted["events"] = editing.events_in(editing.text_of(source.load(place).data), uid) or wanted["events"]


def _identity(calendar: Calendar) -> str:
    """A digest, as the URL may be private."""
    return sha256(f"{calendar.path} {calendar.url} {calendar.user}".encode(errors="replace")).hexdigest()[:16]


def _targets(workspace: Workspace, wanted: str) -> Iterator[Target]:
    """The calendars that can be written. `wanted` names an entry of the config, or one calendar within an entry."""
    entries = [(name_of(calendar, number), calendar) for number, calendar in enumerate(calendars_of(workspace), 1)]
    named = [calendar for name, calendar in entries if name.casefold() == wanted.casefold()]
    for calendar in named or [calendar for _, calendar in entries]:
        source = open_source(workspace, calendar)
        for collection in sorted(source.collections(), key=lambda each: (each.shared, each.name)):
            if collection.writable and (named or wanted.casefold() in ("", collection.name.casefold())):
                yield Target(calendar, source, collection)


def _target_for_new(workspace: Workspace, wanted: str) -> Target:
    if target := next(_targets(workspace, wanted), None):
        return target
    if names := [each.collection.name for each in _targets(workspace, "")]:
        current_call().mark_outside()  # Whoever shares a calendar names it.
        raise ToolError(f"no calendar called {wanted[:80]!r} can be written; choose from {', '.join(names)}")
    raise ToolError('no calendar can be written; add a file, a folder or a CalDAV server to "calendars"')


def _find(workspace: Workspace, title: str, on: date, calendar: str) -> tuple[Target, str, bytes, Occurrence]:
    start, end = (workspace.now(f"{day:%Y-%m-%d}") for day in (on, on + timedelta(1)))
    wanted, matches = " ".join(title.casefold().split()), []
    for target in _targets(workspace, calendar):
        for place, data in target.source.files_in(target.collection, start, end):
            with suppress(WolfError):  # A file that is no calendar.
                for found in read_events(data, start, end, workspace.timezone)[0]:
                    is_then = not isinstance(on, datetime) or found.start.timestamp() == on.timestamp()
                    if is_then and wanted and wanted in found.title.casefold():
                        matches.append((target, place, data, found))
    matches = [each for each in matches if each[3].title.casefold() == wanted] or matches
    if len(matches) > 1:
        raise ToolError(f"{len(matches)} events match; give the whole title, the time in `on`, or `calendar`")
    if not matches:
        raise ToolError(f"no calendar that can be written has {title[:80]!r} then; calendar_events lists them")
    return matches[0]


def _exception_for(found: Occurrence, events: list[str], zone: tzinfo | None) -> str | None:
    """The event that stands for this occurrence alone, if there is one yet."""
    exceptions = [each for each in events if line_of(each, "RECURRENCE-ID")]
    like = next((each for each in events if each not in exceptions), events[0])
    slot = editing.slot_line(found.slot, like, zone)
    for each in exceptions:
        if editing.slot_line(editing.time_in(each, "RECURRENCE-ID"), like, zone) == slot:
            return each
    return None


def _revised(event: str, lines: list[str], *, moved: bool) -> str:
    number = value_of(line_of(event, "SEQUENCE"), "SEQUENCE")
    stamps = [time_line(name, datetime.now(UTC)) for name in ("DTSTAMP", "LAST-MODIFIED")]
    sequence = f"SEQUENCE:{int(number) + 1 if number.isdecimal() else 1}"
    return editing.edited(event, [*lines, *stamps, sequence], without=("DURATION",) if moved else ())


def _invitations(workspace: Workspace, calendar: Calendar, attendees: list[str]) -> list[str]:
    own = calendar.address or (calendar.user if "@" in calendar.user else workspace.config.raw.text("mail.address", ""))
    if not own:
        raise ToolError('to invite anyone, the calendar needs an "address" in the config')
    organizer = parseaddr(own)[1]
    for address in (organizer, *attendees):
        if not re.fullmatch(r"[\w.+'=-]+@[\w.-]+", address):
            raise ToolError(f"{address[:80]!r} is no address; write it like ann@example.org")
    invited = [f"ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE:mailto:{address}" for address in attendees]
    return [f"ORGANIZER:mailto:{organizer}", *invited]


def _texts(title: str, location: str, description: str) -> dict[str, str]:
    redact = Workspace(current_call().workspace).secrets.redact
    given = {"SUMMARY": title, "LOCATION": location, "DESCRIPTION": description}
    return {name: redact(text) for name, text in given.items() if text}


def _shown(texts: dict[str, str]) -> list[str]:
    return [f"{name.title()}: {' '.join(text.split())}" for name, text in texts.items()]


def _time(workspace: Workspace, text: str) -> date:
    """A date if it names no time of day."""
    moment = workspace.moment(text, workspace.now(os.environ.get("WOLF_NOW") or None))
    return moment if re.search(r"\d[T ]\d|now", text.strip(), re.IGNORECASE) else moment.date()


def _end(workspace: Workspace, first: date, end: str, length: timedelta) -> date:
    """As iCalendar has it: for whole days, the day after the last."""
    if not end:
        if isinstance(first, datetime):  # In UTC, as the clocks may change meanwhile.
            return (first.astimezone(UTC) + length).astimezone(first.tzinfo)
        return first + length
    last = _time(workspace, end)
    if isinstance(last, datetime) != isinstance(first, datetime):
        raise ToolError("`start` and `end` must both be times, or both be dates")
    if last < first:
        raise ToolError("`end` is before `start`")
    return last if isinstance(last, datetime) else last + timedelta(1)


def _moved(workspace: Workspace, first: date, last: date, start: str, end: str) -> tuple[date, date]:
    new = _time(workspace, start) if start else first
    if not end and isinstance(new, datetime) != isinstance(first, datetime):
        raise ToolError("give `start` with a time if the event has one; to make it whole days or timed, give `end` too")
    if isinstance(first, datetime) and isinstance(last, datetime):
        first, last = first.astimezone(UTC), last.astimezone(UTC)
    return new, _end(workspace, new, end, last - first)


def _span(first: date, last: date) -> str:
    if isinstance(first, datetime):
        same_day = f"{first:%F}" == f"{last:%F}"
        return f"{first:%a %Y-%m-%d %H:%M}" + (f"-{last:%H:%M}" if same_day else f" until {last:%a %Y-%m-%d %H:%M}")
    last -= timedelta(1)
    return f"{first:%a %Y-%m-%d}" + (f" until {last:%a %Y-%m-%d}" if last > first else "")
