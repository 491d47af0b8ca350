"""What rides in the newest message because it changes: the clock, recalled memory and matched skills."""

from datetime import datetime
from pathlib import Path

from wolftools.capabilities.catalog import Catalog
from wolftools.context.system import home_relative, tagged
from wolftools.workspace.jsontext import Json
from wolftools.workspace.text import escape_sections, estimate_tokens, fit_middle, visible

SECTION_OVERHEAD_TOKENS = 12
SMALLEST_SKILL_TOKENS = 150


def clock(now: datetime, cwd: Path | None) -> str:
    weekday = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")[now.weekday()]
    place = f", working in {escape_sections(visible(home_relative(cwd)))}" if cwd else ""
    return f"<clock>{weekday} {now:%Y-%m-%d %H:%M %Z}{place}</clock>"


def fragments_within(fragments: list[Json], room: int) -> list[Json]:
    kept = []
    room -= SECTION_OVERHEAD_TOKENS
    for fragment in fragments:
        if (size := estimate_tokens(_bullet(fragment))) <= room:
            room -= size
            kept.append(fragment)
    return kept


def memory_section(fragments: list[Json], held: str = "") -> str:
    """The fragments that `held` lacks."""
    bullets = [bullet for bullet in map(_bullet, fragments) if bullet not in held]
    return tagged("memory", "".join(bullets).strip()) if bullets else ""


def _bullet(fragment: Json) -> str:
    label = ", ".join(filter(None, [fragment.get("date"), "from outside" if fragment.get("outside") else ""]))
    text = escape_sections(visible(fragment["text"])).strip().replace("\n", "\n  ")
    return f"- [{label}] {text}\n" if label else f"- {text}\n"


def skills_section(catalog: Catalog, names: list[str], room: int, held: str = "") -> tuple[str, list[str]]:
    """The instructions of matched skills that `held` lacks, and notes on what was cut."""
    parts, cut = [], []
    room -= SECTION_OVERHEAD_TOKENS
    for name in filter(catalog.capabilities.__contains__, names):
        body = catalog.capabilities[name].instructions().strip()
        whole = escape_sections(visible(f"# Skill: {name}\n{body}\n"))
        if not body or whole.strip() in held:
            continue
        if estimate_tokens(whole) > room:
            cut.append(f"{'the middle of ' if room >= SMALLEST_SKILL_TOKENS else ''}the instructions of {name}")
            if room < SMALLEST_SKILL_TOKENS:
                continue
        parts.append(fit_middle(whole, room, f"load {name} for the whole"))
        room -= estimate_tokens(parts[-1]) + 1
    return (tagged("skills", "\n".join(parts).strip()) if parts else ""), cut
