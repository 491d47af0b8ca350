"""Writing an agent's persona, facts, skills, jobs, servers and keys.

Whatever could act arrives switched off, and nothing is overwritten.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from wolftools.automation.schedule.slots import parse_schedule
from wolftools.base.errors import InputError
from wolftools.base.files import append_text, decode, read_bytes, read_text, write_file
from wolftools.base.frontmatter import parse_front_matter
from wolftools.base.jsontext import Json
from wolftools.base.locks import locked
from wolftools.base.names import check_name
from wolftools.base.text import escape_comments, one_line, visible
from wolftools.importing.destination import Destination
from wolftools.importing.found import Fact, Job, Key, LeftOut, Persona, Server, Skill
from wolftools.memory.edit.journal import memory_lock
from wolftools.tools.registry.catalog import FOLDERS
from wolftools.tools.registry.review import is_code
from wolftools.workspace.setup import DEFAULTS, SECRETS_HEADER, shipped_capabilities


def _append_once(to: Destination, path: Path, text: str, header: str = "") -> None:
    if not to.dry_run and text.strip() not in read_text(path, lenient=True):
        append_text(path, text, header=header)


def add_persona(to: Destination, persona: Persona) -> None:
    """Two personas do not mix, so one that the owner wrote stays in force. Instructions are added."""
    if not to.new_key("persona", persona.path.name, persona.text):
        return
    text, path, state = visible(to.masked(persona.text)) + "\n", getattr(to.workspace, persona.part), ""
    present = read_text(path, lenient=True)
    shipped = present.strip() in ("", read_text(DEFAULTS / to.workspace.relative(path)).strip())
    if persona.path.name == "SOUL.md" and text not in present:
        if not shipped:
            path, state = path.with_name(f"soul.{to.source}.md"), ", unused, since soul.md is your own"
        elif not to.dry_run:
            write_file(path, text)
    _append_once(to, path, "\n" + text)
    to.changed("persona files", persona.path.name, to.workspace.relative(path) + state)


def add_facts(to: Destination, facts: list[Fact]) -> None:
    for about_owner, path in ((True, to.workspace.user), (False, to.workspace.knowledge / f"{to.source}.md")):
        texts = (fact.text.strip() for fact in facts if fact.about_owner == about_owner)
        lines = [f"- {one_line(to.masked(text))}" for text in texts if text and to.new_key("fact", text)]
        if not lines:
            continue
        to.added["facts"] += len(lines)
        to.changes.append(("facts about you" if about_owner else "its memory", to.workspace.relative(path)))
        if not to.dry_run:
            with memory_lock(to.workspace):
                present = set(read_text(path, lenient=True).split("\n"))
                if new := "".join(f"{line}\n" for line in lines if line not in present):
                    append_text(path, new, header=f"# From {to.source}\n\n")


def add_job(to: Destination, job: Job) -> None:
    name, when = one_line(to.masked(job.name), 80).replace("|", "/"), job.schedule
    if not (key := to.new_key("job", job.name, str(when), job.prompt, job.command)):
        return
    if isinstance(when, datetime):
        when = f"Once ({when.astimezone(to.zone) if when.tzinfo else when:%Y-%m-%d %H:%M})"
    try:
        when = parse_schedule(when).text
    except InputError as error:
        to.withdraw(key, f"the schedule {name}", str(error))
        return
    if "\n" in job.command or "-->" in job.command:
        to.withdraw(key, f"the schedule {name}", "its command does not fit on a run: line; put it in a script")
        return
    # No line of a prompt may pass for a heading, or its first for a setting such as allow:.
    prompt = re.sub(r"(?m)^(?= {0,3}##(?!#)) *", "#", escape_comments(visible(to.masked(job.prompt))).strip())
    prompt = f"Do this:\n{prompt}" if re.match(r"[^\n]{0,20}:|---", prompt) else prompt
    body = f"run: {visible(to.masked(job.command))}" if job.command else prompt
    zone = f"; its times were in {one_line(job.zone, 60)}" if job.zone not in ("", str(to.zone)) else ""
    opening = f"<!-- From {to.source}{zone}. To switch it on, delete this line and the closing one."
    _append_once(to, to.workspace.heartbeat, f"\n{opening}\n## {name} | {when}\n{body}\n-->\n")
    to.changed("schedules", f"the schedule {name}", f"{to.workspace.relative(to.workspace.heartbeat)}, off{zone}")


def add_server(to: Destination, server: Server) -> None:
    if not (key := to.new_key("server", server.name)):
        return
    entry = _masked(to, server.entry) | {"disabled": True}
    what, present = f"the MCP server {server.name}", to.workspace.config.mcp_servers.get(server.name)
    if present is not None and present.raw.data != entry:
        to.withdraw(key, what, "you have one of that name")
        return

    def add(config: Json) -> None:
        config["mcpServers"] = (config.get("mcpServers") or {}) | {server.name: entry}

    if not to.dry_run:
        to.workspace.update_config(add)
    to.changed("MCP servers", what, 'brain/config.json, off until you delete its "disabled"')


def _masked(to: Destination, entry: Json) -> Json:
    def each(value: object) -> object:
        if isinstance(value, dict):
            return _masked(to, value)
        return list(map(each, value)) if isinstance(value, list) else to.masked(str(value))

    return {name: each(value) for name, value in entry.items()}


def add_key(to: Destination, key: Key, *, wanted: bool) -> None:
    to.learn_key(key.value)
    if not (key.name and key.value):
        return
    what, stored = f"the key {key.name}", to.workspace.secrets.stored.get(key.name)
    if stored == key.value:
        return
    if stored is not None:
        to.leave_out(LeftOut(what, "you have one of that name"))
    elif not wanted:
        to.leave_out(LeftOut(what, "keys are copied only with --keys"))
    elif not (re.fullmatch(r"[A-Za-z_]\w*", key.name) and key.value.isprintable()):
        to.leave_out(LeftOut(what, "it does not fit a NAME=value line"))
    else:
        if not to.dry_run:
            value = key.value if re.fullmatch(r"[\w.:/+=-]+", key.value) else f"'{key.value}'"
            with locked(to.workspace.lock_file("secrets")):
                if not to.workspace.secrets_file.exists():
                    write_file(to.workspace.secrets_file, SECRETS_HEADER, mode=0o600)
                append_text(to.workspace.secrets_file, f"{key.name}={value}\n", durable=True)
        to.changed("keys", what, "secrets.env")


def add_skill(to: Destination, skill: Skill) -> None:
    what, source = f"the skill {skill.folder.name}", skill.folder / "SKILL.md"
    if not (key := to.new_key("skill", skill.folder.name)):
        return
    try:
        front = parse_front_matter(read_text(source), source)
        name = check_name(_skill_name(source), "a skill's")
        files = dict(_skill_files(to, skill.folder))
    except (InputError, OSError) as error:
        to.withdraw(key, what, str(error))
        return
    target = to.workspace.root / "skills" / name
    there = (target / "SKILL.md").is_file() and read_bytes(target / "SKILL.md") == files.get(source)
    if source not in files or (not there and name.lower() in _names_in_use(to)):
        to.withdraw(key, what, "you have a capability of that name" if source in files else "its SKILL.md is a link")
        return
    code = bool(front.get("tools")) or any(is_code(file, data) for file, data in files.items())
    if not (to.dry_run or there):
        if code and name not in (off := to.workspace.config.disabled_capabilities):
            to.workspace.update_config(lambda config: config.update(disabled_capabilities=[*off, name]))
        shutil.rmtree(staged := target.with_name(".importing"), ignore_errors=True)
        for file, data in files.items():
            write_file(staged / file.relative_to(skill.folder), data, mode=file.stat().st_mode & 0o755 | 0o600)
        staged.rename(target)
    state = ", off until you take it out of disabled_capabilities" if code else ""
    to.changed("skills", what, f"skills/{name}{state}")


def _skill_name(source: Path) -> str:
    return "-".join(str(parse_front_matter(read_text(source), source).get("name") or source.parent.name).split())


def _skill_files(to: Destination, folder: Path) -> Iterator[tuple[Path, bytes]]:
    for parent, children, names in os.walk(folder):
        for name in sorted([*children, *names]):
            path = Path(parent, name)
            if name.startswith(".") or name.endswith(".env") or name in ("node_modules", "__pycache__"):
                to.leave_out(LeftOut("skills' hidden files and packages", "they may hold keys, or can be made again"))
                children[:] = [child for child in children if child != name]
            elif path.is_symlink():
                to.leave_out(LeftOut(str(path), "it is a link, which could lead anywhere"))
            elif path.is_file():
                data = read_bytes(path)
                text = decode(data, path, lenient=True)
                yield path, data if (masked := to.masked(text)) == text else masked.encode()


def _names_in_use(to: Destination) -> set[str]:
    """Those switched off count too, so the catalog cannot say."""
    folders = [to.workspace.root / folder for folder in FOLDERS]
    names = {path.stem.lstrip(".") for folder in folders for path in folder.glob("*") if path.name != ".importing"}
    for source in (path for folder in folders for path in folder.glob("**/SKILL.md")):
        with suppress(InputError):
            names |= set() if ".importing" in source.parts else {_skill_name(source)}
    return {name.lower() for name in (*names, *shipped_capabilities(), *to.workspace.config.mcp_servers)}
