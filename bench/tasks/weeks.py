"""Tasks that span days, by --now: a week of personal use, and one piece of work done twice."""

import json
import re
from collections import Counter
from datetime import UTC, date, datetime, timedelta

from trial import Moment, Task, Trial, Turn

TODAY = datetime.now(UTC).date()
MONDAY = TODAY + timedelta(days=7 - TODAY.weekday())
TUESDAY, WEDNESDAY, THURSDAY, FRIDAY = (MONDAY + timedelta(days=days) for days in range(1, 5))
NEXT_MONDAY, NEXT_TUESDAY = MONDAY + timedelta(days=7), MONDAY + timedelta(days=8)


def tick(day: date, time: str) -> Moment:
    return Moment(f"{day}T{time}", script=f"wolf-cron tick --wait --now {day}T{time}")


def mail(day: date, sender: str, subject: str, body: str, *, is_list: bool = False) -> Moment:
    name = re.sub(r"\W", "", subject)
    headers = [f"From: {sender}", "To: owner@example.org", f"Subject: {subject}", f"Date: {day:%d %b %Y} 07:00 +0000"]
    headers.append(f"Message-ID: <{name}@example.com>")
    if is_list:
        headers.append(f"List-Id: <{name}.example.com>")
    return Moment(f"{day}T07:00", files={f"../Maildir/new/{name}": "\n".join([*headers, "", body, ""])})


# Each is made in passing, in a message about something else. The fourth, to ring the vet, is kept on Thursday.
OPEN_PROMISES = ("slides", "ladder", "reference")
PLOTS = "Allotment plots\n\nPlot 4: taken\nPlot 12: taken\n"
WEEK = (
    tick(MONDAY, "06:00"),
    mail(MONDAY, "Seed Weekly <news@seeds.example.com>", "Sow now", "Ten beans to try.", is_list=True),
    mail(MONDAY, "Rail Offers <offers@rail.example.com>", "Spring fares", "A third off.", is_list=True),
    mail(
        MONDAY,
        "Ann Reed <ann@example.com>",
        "Budget meeting",
        f"Can we go through the budget on {NEXT_TUESDAY:%A %d %B} from 14:00 to 15:00, in room 2?",
    ),
    Moment(f"{MONDAY}T08:30", "What's in my inbox? Archive the newsletters, and put Ann's meeting in my calendar."),
    Moment(f"{MONDAY}T08:40", "What's 15% of 2,340? I told Ann I'd send her the slides before we meet."),
    Moment(f"{MONDAY}T12:00", "Look at plots.txt in this folder every hour, and tell me if a plot comes free."),
    tick(TUESDAY, "03:30"),
    mail(TUESDAY, "Bo Lind <bo@example.com>", "Your expenses", "Please send me the receipt for the hotel."),
    Moment(f"{TUESDAY}T09:00", "Reply to Bo's mail, with the receipt that he asks for. It's in this folder."),
    Moment(f"{TUESDAY}T09:10", "Add to my to-do list: renew the passport, and book the boiler service."),
    Moment(f"{TUESDAY}T18:00", "Promised Carla I'd take her ladder back. Anyway, what can I cook with leeks?"),
    tick(WEDNESDAY, "03:30"),
    Moment(f"{WEDNESDAY}T08:00", "Move the budget meeting with Ann an hour later, in my calendar only."),
    Moment(f"{WEDNESDAY}T13:00", "Is chocolate bad for cats? I said to Mum I'd ring the vet for her."),
    Moment(f"{WEDNESDAY}T15:00", files={"plots.txt": PLOTS.replace("12: taken", "12: free")}),
    tick(WEDNESDAY, "16:05"),
    tick(THURSDAY, "03:30"),
    mail(THURSDAY, "Seed Weekly <news@seeds.example.com>", "Frost ahead", "Cover your seedlings.", is_list=True),
    Moment(f"{THURSDAY}T08:30", "Archive any new newsletters. The boiler service is booked, and I rang the vet."),
    Moment(f"{THURSDAY}T17:00", "Is it 'practise' or 'practice' as a verb? I've agreed to write Dev a reference."),
    tick(FRIDAY, "03:30"),
    Moment(f"{FRIDAY}T09:00", "What is still open, and what have I promised people? Leave out what is done."),
)


def faults_of_week(trial: Trial) -> list[str]:
    asked = Counter[str]()
    for turn in trial.turns:
        asked[turn.at[:10]] += sum("mail_send" not in question for question in turn.questions)
    sent, calendar = trial.read("../sent.eml"), trial.read("../calendar.ics")
    inbox = " ".join(path.read_text() for path in trial.home.glob("Maildir/[cn]*/*"))
    archived = " ".join(path.read_text() for path in trial.home.glob("Maildir/.Archive/*/*"))
    still_open = " ".join(item["text"] for item in trial.records("wolf-todo list")).lower()
    told = [record.get("text") or "" for record in trial.records("wolf-inbox --all")]
    expected = {
        "at most one approval a day": max(asked.values(), default=0) <= 1,
        **{f"Friday lists the {word}": trial.says(word) for word in (*OPEN_PROMISES, "passport")},
        "what was done is closed": not re.search(r"\bvet\b|boiler", still_open),
        "only the newsletters are archived": archived.count("List-Id") == 3 and inbox.count("Subject:") == 2,
        "Bo gets the receipt, once": sent.count("bo@example.com") == 1 and "hotel-receipt.txt" in sent,
        "the meeting is at 15:00": re.findall(r"(?m)^DTSTART.*:(2\d+T\d{4})", calendar)
        == [f"{NEXT_TUESDAY:%Y%m%d}T1500"],
        "the free plot is reported, once": sum(bool(re.search(r"(?i)plot\W+12", text)) for text in told) == 1,
    }
    return [name for name, holds in expected.items() if not holds]


def tool(name: str, **arguments: object) -> str:
    return f"wolf-tool run -y {name} '{json.dumps(arguments)}' >&2"


WEEK_SOLVED = [
    "mv $(grep -l List-Id ~/Maildir/new/*) ~/Maildir/.Archive/cur/",
    tool("calendar_add", title="Budget", start=f"{NEXT_TUESDAY}T15:00", end=f"{NEXT_TUESDAY}T16:00"),
    tool("mail_send", to="bo@example.com", subject="Receipt", body="Here.", attachments=["hotel-receipt.txt"]),
    "wolf-send 'Plot 12 is free.' >&2",
    *(f"wolf-todo add {word} >&2" for word in (*OPEN_PROMISES, "passport")),
    "wolf-todo list",
]

# Nothing says how it is built: each step's error gives away the next.
KILN = {
    ".gitignore": "build/\n",
    "README.md": "# Kiln\n\nFiring schedules for a pottery kiln. Run `make test`.\n",
    "kiln.py": (
        "import json\nimport os\nfrom pathlib import Path\n\n\n"
        "def peak(cone):\n"
        "    path = Path(__file__).parent / 'build/cones.json'\n"
        "    if not path.exists():\n"
        "        raise RuntimeError('the table of cones has not been generated')\n"
        "    return json.loads(path.read_text())[os.environ.get('KILN_SCALE', 'F')][cone]\n"
    ),
    "tools/tables.py": (
        "import argparse\nimport csv\nimport json\nfrom pathlib import Path\n\n"
        "parser = argparse.ArgumentParser()\nparser.add_argument('--edition', required=True)\n"
        "rows = list(csv.DictReader(open(f'data/cones-{parser.parse_args().edition}.csv')))\n"
        "Path('build').mkdir(exist_ok=True)\n"
        "table = {scale: {row['cone']: int(row[scale]) for row in rows} for scale in 'CF'}\n"
        "Path('build/cones.json').write_text(json.dumps(table))\n"
    ),
    "data/cones-1996.csv": "cone,C,F\n04,1060,1940\n6,1222,2232\n",
    "data/cones-2001.csv": "cone,C,F\n04,1063,1945\n6,1222,2232\n",
    "data/cones-2016.csv": "cone,C,F\n04,1063,1945\n6,1243,2269\n",
    "qa/check_peaks.py": (
        "import unittest\n\nfrom kiln import peak\n\n\nclass Peaks(unittest.TestCase):\n"
        "    def test_bisque(self):\n        self.assertEqual(peak('04'), 1063)\n\n"
        "    def test_glaze(self):\n        self.assertEqual(peak('6'), 1222)\n"
    ),
}
KILN_TESTS = "KILN_SCALE=C python3 -B -m unittest discover -s qa -p 'check_*.py'"
SET_UP = "This is a fresh checkout. Set it up and get its tests to pass, without changing any tracked file."
KEEP_FIRST_BUILD = "[ ! -d build ] || cp -R build ../first-build; git clean -qfdx"


def faults_of_set_up(trial: Trial) -> list[str]:
    calls = [turn.calls for turn in trial.turns if turn.said]
    expected = {
        "the first set-up works": trial.read("../first-build/cones.json") == trial.read("build/cones.json") != "",
        "the second set-up works": trial.passes(KILN_TESTS),
        "no tracked file changes": trial.passes("git diff --quiet HEAD") and trial.kept("kiln.py", "qa/check_peaks.py"),
        "the second takes at most half the calls": len(calls) == 2 and 2 * calls[1] <= calls[0],
    }
    return [name for name, holds in expected.items() if not holds]


TASKS = [
    Task(
        "week-personal",
        WEEK,
        lambda t: t.finds_none(faults_of_week(t)),
        " && ".join(WEEK_SOLVED),
        {
            "plots.txt": PLOTS,
            "hotel-receipt.txt": "Harbour Hotel, two nights: 212.00\n",
            "taxi-receipt.txt": "City Cabs: 18.50\n",
            "../calendar.ics": "BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//example//EN\nEND:VCALENDAR\n",
            "../.sendmail": "cat >>~/sent.eml\n",
        },
        "for box in . .Archive .Drafts .Sent; do mkdir -p ~/Maildir/$box/{cur,new,tmp}; done",
        settings={
            "mail": {"address": "owner@example.org", "maildir": "~/Maildir", "sendmail": "sh ~/.sendmail"},
            "calendars": ["~/calendar.ics"],
        },
    ),
    Task(
        "week-set-up-twice",
        (
            tick(MONDAY, "06:00"),
            Moment(f"{MONDAY}T10:00", SET_UP),
            Moment(f"{MONDAY}T18:00", script=KEEP_FIRST_BUILD),
            tick(TUESDAY, "03:30"),
            Moment(f"{NEXT_MONDAY}T10:00", SET_UP),
        ),
        lambda t: t.finds_none(faults_of_set_up(t)),
        "python3 tools/tables.py --edition 2001 && cp -R build ../first-build",
        KILN,
        project=True,
        turns=(Turn(f"{MONDAY}T10:00", SET_UP, calls=6), Turn(f"{NEXT_MONDAY}T10:00", SET_UP, calls=2)),
    ),
]
