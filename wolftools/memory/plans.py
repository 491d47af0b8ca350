"""Finding what was said beforehand about a day: "tomorrow", "on Thursday", "7 January"."""

from datetime import date, timedelta

from wolftools.memory.dates import MONTHS, WEEKDAYS
from wolftools.memory.index import Index

LATEST = 20  # For each way of naming the day.
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def planned_for(index: Index, day: date) -> list[int]:
    """The passages that name the day, by its date or from where they stood."""
    month, weekday = MONTHS[day.month - 1], WEEKDAYS[day.weekday()]
    phrases = [f"{day:%Y %m %d}", f"every {weekday}"]
    for number in (day.day, f"{day.day}{_ORDINAL_ENDINGS.get(day.day, 'th')}"):
        for name in {month, month[:3]}:
            phrases += [f"{number} {name}", f"{number} of {name}", f"{name} {number}"]
    found = {passage for phrase in phrases for passage in index.holding(phrase)[-LATEST:]}
    for word, reach in (("tomorrow", 1), (weekday, 7)):
        earlier = index.dated((day - timedelta(reach)).isoformat(), (day - timedelta(1)).isoformat())
        found.update(sorted(set(earlier).intersection(index.holding(word)))[-LATEST:])
    return sorted(found)
