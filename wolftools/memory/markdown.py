"""Markdown as a list of facts: each bullet or paragraph, under its heading."""

import re
from datetime import date

from wolftools.memory.entries import MARK, OWNER, Entry, read_mark

DAY = re.compile(r"\d{4}-\d\d-\d\d")
HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
BULLET = re.compile(r"(?:[-*+]|\d{1,3}[.)])[ \t]+")
CITATION = re.compile(r" ?\(episodes/(\d{4}-\d\d-\d\d)\.md(?: (\d\d:\d\d))?\)$")

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DATED_HEADING = re.compile(r"(?:compaction for\s+)?(\d{4}-\d\d-\d\d)", re.IGNORECASE)


def day_in(text: str) -> str | None:
    """The first ISO date in a text, if the calendar has it."""
    try:
        return date.fromisoformat(match[0]).isoformat() if (match := DAY.search(text)) else None
    except ValueError:
        return None


def uncommented_lines(text: str) -> list[str]:
    """The lines of a text with its comments blanked, so that line numbers still hold."""
    return _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text).split("\n")


def parse_facts(text: str, day: str | None = None) -> list[Entry]:
    """`day` dates the facts that neither cite an episode nor stand under a date."""
    facts: list[Entry] = []
    more: dict[int, list[str]] = {}  # The later lines of each fact.
    topic, section_day, continues, fenced = "", day, False, False
    for number, (raw, bare) in enumerate(zip(text.split("\n"), uncommented_lines(text), strict=True), 1):
        line = " ".join(bare.split())
        fenced ^= line.startswith("```")
        if not fenced and (heading := HEADING.match(line)):
            dated = _DATED_HEADING.fullmatch(heading[2])
            topic = "" if dated or heading[1] == "#" else heading[2]
            section_day = day_in(dated[1]) if dated else section_day
            continues = False
        elif not line.strip("-*_"):
            continues = continues and fenced
        else:
            bullet = None if fenced else BULLET.match(line)
            if bullet or not continues:
                facts.append(
                    Entry(line[bullet.end() if bullet else 0 :], number, number, section_day, "", OWNER, topic)
                )
            else:
                more.setdefault(len(facts) - 1, []).append(line)
                facts[-1].last_line = number
            if mark := MARK.search(raw):
                facts[-1].origin = read_mark(mark[1])
            continues = True
    for place, fact in enumerate(facts):
        fact.text = " ".join([fact.text, *more.get(place, ())])
        if fact.text.endswith(")") and (cited := CITATION.search(fact.text)):
            fact.text, fact.date = fact.text[: cited.start()], day_in(cited[1])
    return facts
