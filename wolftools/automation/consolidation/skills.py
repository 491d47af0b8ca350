"""Skills that consolidation drafts. Each waits for the owner as a diff, and does nothing until they approve it."""

import re
from datetime import date, timedelta

from msgspec import Struct

from wolftools.automation import outbox
from wolftools.automation.consolidation.progress import Day, finished, mark_finished, trusted_entries
from wolftools.base.control import Control
from wolftools.base.errors import warn
from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import one_line, visible
from wolftools.memory.formats.entries import Entry
from wolftools.memory.index.words import content_words
from wolftools.tools.caller import Caller
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

MANY_STEPS = 3
DAYS_BACK = 45
MAX_DRAFTS = 2  # From one answer.
STEPS_CHARS = 4000


class SkillDraft(Struct, frozen=True):
    name: str
    description: str
    steps: str


def earlier_tasks(workspace: Workspace, part: Day) -> list[Entry]:
    """Tasks of many steps from the weeks before, which are like one of this day's. The most alike come first."""
    tasks = [set(content_words(entry.text)) for entry in part.entries if _has_many_steps(entry)]
    if not tasks:
        return []
    alike = []
    for back in range(1, DAYS_BACK + 1):
        path = workspace.episodes / f"{date.fromisoformat(part.day) - timedelta(back)}.md"
        for entry in filter(_has_many_steps, trusted_entries(workspace, path) if path.exists() else ()):
            own = set(content_words(entry.text))
            alike.append((max(len(own & task) / len(own | task) for task in tasks), entry))
    return [entry for share, entry in sorted(alike, key=lambda pair: -pair[0]) if share >= 0.3]


def _has_many_steps(entry: Entry) -> bool:
    tools = entry.text.partition(" | Tools: ")[2].partition(" | Reply: ")[0]
    return len(re.findall(r"\((?:success|failed)\)", tools)) >= MANY_STEPS


def found_skills(answer: Json) -> list[SkillDraft]:
    listed, drafts = answer.get("skills"), []
    for found in listed if isinstance(listed, list) else []:
        if not isinstance(found, dict):
            continue
        name = re.sub(r"[^a-z0-9]+", "-", str(found.get("name") or "").lower())[:40].strip("-")
        description, steps = one_line(str(found.get("description") or ""), 200), found.get("steps")
        if name and description and isinstance(steps, str) and 0 < len(steps.strip()) <= STEPS_CHARS:
            drafts.append(SkillDraft(name, description, visible(steps.strip())))
    return drafts[:MAX_DRAFTS]


def propose_skill(workspace: Workspace, draft: SkillDraft, day: str) -> None:
    """A name is proposed once, so that a refusal holds. No rule can allow a write to `skills/`, so this waits."""
    catalog = load_catalog(workspace)
    path = workspace.root / "skills" / draft.name / "SKILL.md"
    if draft.name in catalog.capabilities or path.exists() or draft.name in finished(workspace).get("skills", ()):
        return
    content = f"---\nname: {to_json(draft.name)}\ndescription: {to_json(draft.description)}\n---\n{draft.steps}\n"
    toolbox = Toolbox(workspace, catalog, Events(workspace), Control(), None)
    result = toolbox.call("file_write", {"path": str(path), "content": content}, Caller(cwd=workspace.root))
    if not result.pending:
        warn(f"the skill {draft.name} could not be drafted: {result.output}")
        return
    text = f"From the work of {day} I drafted a skill, {draft.name}. It takes effect only if you approve it."
    reply = {"turn_id": f"skill-{draft.name}", "status": "pending", "text": text, "pending": [result.pending]}
    outbox.send_reply(workspace, reply, task="Consolidation")
    mark_finished(workspace, "skills", [draft.name])
