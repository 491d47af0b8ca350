"""calendar_add and calendar_change, in a file, in a vdir and on Radicale."""

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import mail_servers
from support.mail_servers import PASSWORD, calendar, event

from wolftools.addons.calendars import changing, editing
from wolftools.addons.calendars.agenda import agenda
from wolftools.addons.calendars.events import icalendar
from wolftools.addons.calendars.sources import Changed
from wolftools.addons.calendars.tools import calendar_add, calendar_change, plan_asks
from wolftools.api import Call, ToolError, Workspace
from wolftools.tools.checkpoints.history import diff
from wolftools.tools.checkpoints.undo import undo
from wolftools.tools.run.call import serving

ALARM = ("BEGIN:VALARM", "ACTION:DISPLAY", "DESCRIPTION:Soon", "TRIGGER:-PT5M", "END:VALARM")
TIMES = ("DTSTART;TZID=America/New_York:20260302T090000", "DURATION:PT30M", "RRULE:FREQ=DAILY")
SERIES = event("Stand-up", "DTSTAMP:20260101T000000Z", *TIMES, "X-ROOM;X-FLOOR=2:Blue", *ALARM, uid="series")
USUAL = ["Tue 2026-03-10 14:00-14:30 | Stand-up", "Wed 2026-03-11 14:00-14:30 | Stand-up"]
_serial = count()


@pytest.fixture(scope="module")
def radicale(tmp_path_factory):
    with mail_servers.radicale(tmp_path_factory.mktemp("radicale")) as served:
        yield served


@pytest.fixture
def turn(tools):
    token = serving.set(call := Call(tools.workspace.root, tools.home.cwd, turn_id="turn"))
    tools.home.configure(timezone="Europe/Berlin")
    yield call
    serving.reset(token)


@pytest.fixture(params=["file", "vdir", "caldav"])
def kept(request, tools, turn):
    if request.param == "caldav":
        url, store = request.getfixturevalue("radicale")
        store(name := f"home{next(_serial)}", calendar(SERIES))
        tools.home.write("secrets.env", f"CALENDAR_PASSWORD={PASSWORD}\n")
        tools.home.configure(calendars=[{"url": f"{url}/owner/{name}/", "user": "owner"}])
    else:
        tools.home.write("vdir/home/1.ics", calendar(SERIES))
        tools.home.configure(calendars=["vdir" if request.param == "vdir" else "vdir/home/1.ics"])


def shown(tools):
    workspace = Workspace(tools.workspace.root)
    return agenda(workspace, workspace.now("2026-03-10"), workspace.now("2026-03-12")).split("\n")[1:]


def test_changes_are_listed_undone_and_redone(tools, kept):
    calendar_add(title="Roofer, again", start="2026-03-10T09:00")
    calendar_add(title="Trip", start="2026-03-11", end="2026-03-12")
    calendar_change(event="roofer", on="2026-03-10", location="Home")
    calendar_change(event="Stand-up", on="2026-03-10", start="2026-03-10T16:00")
    calendar_change(event="Stand-up", on="2026-03-10T16:00", title="Review")
    changed = [
        "Tue 2026-03-10 09:00-10:00 | Roofer, again | at Home",
        "Tue 2026-03-10 16:00-16:30 | Review",
        "Wed 2026-03-11 to Thu 2026-03-12, all day | Trip",
        USUAL[1],
    ]
    assert shown(tools) == changed
    assert [record["name"].split()[0] for record in diff(tools.workspace, None)] == ["added"] * 2 + ["changed"] * 3
    for expected in (USUAL, changed):
        assert not any(record["reason"] for record in undo(Workspace(tools.workspace.root), None))
        assert shown(tools) == expected


def test_one_occurrence_leaves_the_series_alone_and_keeps_what_we_do_not_know(tools, turn):
    file = tools.home.write("home.ics", "")
    file.write_bytes(original := calendar("X-OWN:kept", SERIES, event("Broken", "DTSTART:soon")).encode())
    tools.home.configure(calendars=["home.ics"])
    calendar_change(event="Stand-up", on="2026-03-10", description="Bring cake")
    series, exception = editing.events_in(file.read_bytes().decode(), "series")
    assert series == SERIES + "\r\n" and "RRULE" not in exception
    for line in (*ALARM, "X-ROOM;X-FLOOR=2:Blue", "RECURRENCE-ID;TZID=America/New_York:20260310T090000"):
        assert f"\r\n{line}\r\n" in exception
    calendar_change(event="Stand-up", on="2026-03-11", cancel=True, series=True)
    assert not any("Stand-up" in line for line in shown(tools))
    undo(Workspace(tools.workspace.root), None)
    assert file.read_bytes() == original


def test_what_changed_meanwhile_is_never_overwritten(tools, kept, turn):
    plan = changing.plan_change(Workspace(tools.workspace.root), "Stand-up", "2026-03-10", title="Stale")
    loaded = plan.target.source.load(plan.place)
    calendar_change(event="Stand-up", on="2026-03-10", title="First")
    turn.turn_id = "later"
    with pytest.raises(Changed):
        changing.carry_out(plan)
    with pytest.raises(Changed):
        plan.target.source.save(plan.place, loaded.data, loaded)
    calendar_change(event="First", on="2026-03-10", title="Second")
    assert [record["reason"] for record in undo(Workspace(tools.workspace.root), "turn")] == [
        "it has been changed since"
    ]
    assert shown(tools) == ["Tue 2026-03-10 14:00-14:30 | Second", USUAL[1]]


def test_whatever_reaches_others_asks(tools, turn):
    tools.home.write("own.ics", calendar(event("Lunch", "DTSTART:20260310T110000Z", "ATTENDEE:mailto:a@example.com")))
    tools.home.write("family.ics", calendar())
    tools.home.configure(calendars=[{"path": "own.ics", "address": "me@x.org"}, {"path": "family.ics", "shared": True}])
    new = {"title": "Talk", "start": "2026-03-10T09:00"}
    assert plan_asks(**new) is None
    assert "share" in plan_asks(**new, calendar="family")
    assert "notify" in plan_asks(**new, attendees=["bo@example.com"])
    assert "notify" in plan_asks(event="Lunch", on="2026-03-10", cancel=True)
    with pytest.raises(ToolError, match="must approve"):
        calendar_add(**new, calendar="family")


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=200))
def test_no_text_becomes_a_property(text):
    written = editing.new_event([editing.text_line("SUMMARY", f"{text}\r\nATTENDEE:mailto:x@example.com")])
    assert list(icalendar.Event.from_ical(written.encode())) == ["SUMMARY"]


def test_an_event_keeps_its_length_when_the_clocks_change(tools, turn):
    tools.home.write("home.ics", calendar())
    tools.home.configure(calendars=["home.ics"])
    assert "01:30-03:30" in calendar_add(title="Feed", start="2026-03-29T01:30")
    assert "to Mon 2026-03-30 01:30-02:30" in calendar_change(event="Feed", on="2026-03-29", start="2026-03-30T01:30")


def test_spaces_at_the_ends_of_lines_do_not_stop_a_change(tools, turn):
    tools.home.write("home.ics", calendar(SERIES).replace("\r\n", " \r\n"))
    tools.home.configure(calendars=["home.ics"])
    for start in ("2026-03-10T15:00", "2026-03-10T16:00"):
        calendar_change(event="Stand-up", on="2026-03-10", start=start)
    assert shown(tools) == ["Tue 2026-03-10 16:00-16:30 | Stand-up", USUAL[1]]
