"""Each check yields what it found. One that breaks is a finding too, and the rest go on."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from shlex import quote, split
from urllib.parse import urlsplit

from wolftools.automation.integration import probe_integration
from wolftools.automation.schedule.claims import FAILURES, gist
from wolftools.automation.schedule.entries import coming_heartbeats
from wolftools.automation.schedule.ownership import schedule_elsewhere
from wolftools.automation.workflows import problems as flows
from wolftools.base.control import Control
from wolftools.base.errors import WolfError, from_os_error, noting_warnings
from wolftools.base.files import read_text
from wolftools.base.frontmatter import parse_front_matter
from wolftools.base.limits import MEGABYTE
from wolftools.context.budget import load_budget
from wolftools.context.system import build_system
from wolftools.memory.formats.todo_file import read_items
from wolftools.memory.index.database import with_index
from wolftools.memory.index.embedder import LOCAL, embedder, model_folder
from wolftools.memory.index.folders import folders_of
from wolftools.memory.index.sources import FOLDER, unread_in_folders
from wolftools.models.health import check_model
from wolftools.models.transcription import ask_endpoint, usual_model
from wolftools.service.systemd import is_lingering
from wolftools.service.timers import orphans, service_status, timer_variables
from wolftools.service.variables import differences, shell_only_keys
from wolftools.tools import hooks
from wolftools.tools.approvals import list_pending
from wolftools.tools.caller import Caller
from wolftools.tools.gate.rules import check_rule
from wolftools.tools.mcp.entries import is_remote
from wolftools.tools.registry.authoring import misspelt_keys
from wolftools.tools.registry.catalog import Catalog, is_switched_off, load_catalog
from wolftools.tools.registry.declarations import Capability
from wolftools.tools.registry.loader import tool_fields
from wolftools.tools.sandbox.engine import find_engine
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.addons import Addon, Finding, broken, installed_addons, load
from wolftools.workspace.bindings import enabled_integrations
from wolftools.workspace.config_keys import config_warnings, unread_keys, wrong_values
from wolftools.workspace.events import Events
from wolftools.workspace.passwords import is_program
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import missed_upgrades, open_to_others, shipped_files, shipped_name
from wolftools.workspace.sync.copies import conflicts

UNREAD_SHOWN = 5
SERVER_SECONDS = 20
LEAST_FREE_BYTES = 100 * MEGABYTE
LEAST_FREE_FILES = 1000
OWNERS_FILES = ("MEMORY.md", "brain/hippocampus/*/[!.]*.md", "prompts/[!.]*.md", "workflows/[!.]*.py", ".gitignore")


def examine(workspace: Workspace) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check. A problem that breaks several checks is reported once."""
    reported: dict[str, str] = {}
    checks = list(CHECKS.items())
    checks += [(name, partial(_addon, addon)) for name, addon in installed_addons().items() if addon.check]
    for name, check in checks:
        try:
            for finding in check(workspace):
                if finding.status != "fail" or reported.setdefault(_as_text(finding), name) == name:
                    yield name, _with_fix(finding)
        except (WolfError, OSError) as error:
            finding = Finding.of(from_os_error(error) if isinstance(error, OSError) else error)
            first = reported.setdefault(_as_text(finding), name)
            yield (
                name,
                _with_fix(finding) if first == name else Finding("warn", "not checked", f"mend the {first} first"),
            )


def _as_text(finding: Finding) -> str:
    return str(WolfError(finding.message, fix=finding.fix))


def _with_fix(finding: Finding) -> Finding:
    """A problem that was stored as text, in the index or a cache, is shown whole, with any advice that it holds."""
    if finding.status == "ok" or finding.fix:
        return finding
    return finding._replace(fix="correct it, and run wolf-doctor again")


def _disk(workspace: Workspace) -> Iterator[Finding]:
    disk = os.statvfs(workspace.root)
    free = disk.f_bavail * disk.f_frsize
    if disk.f_blocks and free < LEAST_FREE_BYTES:  # A file system that keeps no count gives 0 for the total.
        left = f"{free // MEGABYTE} MB"
    elif disk.f_files and disk.f_favail < LEAST_FREE_FILES:
        left = f"room for {disk.f_favail} files"
    else:
        yield Finding("ok", f"{free // MEGABYTE:,} MB free")
        return
    yield Finding(
        "fail",
        f"the disk of {workspace.root} is full or nearly so ({left} left), and reminders and memory stop when it is",
        f"free some space; what is in scratch/ can go, and this shows the rest: du -sh {quote(str(workspace.root))}/*",
    )


def _config(workspace: Workspace) -> Iterator[Finding]:
    if wrong := list(wrong_values(workspace.config)):
        yield from map(Finding.of, wrong)
    else:
        for rule in workspace.config.allow:
            check_rule(rule)
        yield Finding("ok", f"{workspace.config_file}, where it is now {workspace.now():%H:%M %Z}")
    yield from (Finding.of(problem, "warn") for problem in config_warnings(workspace))
    if own := [unread.key for unread in unread_keys(workspace) if not unread.meant]:
        yield Finding("ok", f"wolftools does not read these keys, and takes them for your own: {', '.join(own)}")
    if problem := open_to_others(workspace):
        yield Finding.of(problem, "warn")
    if workspace.secrets_file.exists() and workspace.secrets_file.stat().st_mode & 0o077:
        path = workspace.secrets_file
        yield Finding("fail", f"other users may read {path}", f"run: chmod 600 {quote(str(path))}")


def _prompt(workspace: Workspace) -> Iterator[Finding]:
    catalog = load_catalog(workspace)
    system = build_system(workspace, catalog, load_budget(workspace), guest=False)
    found = []
    for source in (capability.source for capability in catalog.capabilities.values() if capability.folder):
        front = parse_front_matter(read_text(source), source)
        found += [Finding("warn", f"{source}: {warning}") for warning in misspelt_keys(front)]
    found += [Finding("warn", loss) for loss in system.losses.values()]
    for cut in system.cut:
        if cut.startswith(workspace.memory_file.name):
            fix = 'shorten it, or raise "context.sections.core_memory"'
            found.append(Finding("warn", f"{cut} do not fit the prompt, and are seen only when recalled", fix))
    yield from found or [Finding("ok", "the standing files fit whole")]


def _model(workspace: Workspace) -> Iterator[Finding]:
    workspace.config.raw.get("model")  # A broken config is that check's finding, not this one's.
    health = check_model(workspace)
    yield Finding("fail" if not health.ok else "warn" if health.fix else "ok", health.message, health.fix)


def _index(workspace: Workspace) -> Iterator[Finding]:
    passages, engine, problems = with_index(
        workspace,
        lambda index: (
            index.size(),
            index.engine,
            index.database.execute(
                "SELECT problem FROM files WHERE problem IS NOT NULL AND kind != ?", (FOLDER,)
            ).fetchall(),
        ),
    )
    yield Finding("ok", f"{passages:,} passages in {engine.upper()}, up to date; {_how_recalled(workspace)}")
    yield from (Finding("fail", problem) for (problem,) in problems)


def _how_recalled(workspace: Workspace) -> str:
    if not workspace.config.ras.semantic:
        return 'recalled by words alone, until ras.semantic is "auto"'
    if not (embed := embedder(workspace)):
        return "recalled by words alone, until the extra 'semantic' is installed"
    if embed.model.startswith(LOCAL) and not model_folder(workspace.root, embed.model):
        return "recalled by words alone, until a search or wolf-index has downloaded the embedding model"
    return "recalled by words and meaning"


def _files(workspace: Workspace) -> Iterator[Finding]:
    """The owner's files that no other check reads as strictly as their commands do."""
    found = []
    with noting_warnings() as warnings:
        try:
            read_items(workspace)
        except WolfError as error:
            found.append(Finding.of(error))
    found += [Finding("warn", warning) for warning in warnings]
    for pattern in OWNERS_FILES:
        for path in sorted(workspace.root.glob(pattern)):
            try:
                if path.is_file():
                    read_text(path)
            except WolfError as error:
                found.append(Finding.of(error, "warn"))
    yield from found or [Finding("ok", "to-dos, memory, macros and workflows are readable text")]


def _conflicts(workspace: Workspace) -> Iterator[Finding]:
    problems = conflicts(workspace)
    yield from (Finding("fail", problem) for problem in problems)
    if not problems:
        yield Finding("ok", "no merge or conflict copy waits for you")


def _sources(workspace: Workspace) -> Iterator[Finding]:
    folders = folders_of(workspace)
    if not folders:
        yield Finding("ok", 'none; "sources" in the config names folders to recall from')
        return
    query = "SELECT folder, count(*) FROM files WHERE kind = ? AND problem IS NULL GROUP BY folder"
    counts, unread = with_index(
        workspace, lambda index: (dict(index.database.execute(query, (FOLDER,))), unread_in_folders(index.database))
    )
    for folder in folders:
        if problem := folder.problem():
            yield Finding.of(problem, "warn")
        else:
            count = counts.get(os.path.join(folder.root, ""), 0)
            how = ", as outside text" if folder.outside else ""
            yield Finding("ok", f"{folder.root}: {count:,} files indexed{how}")
    yield from (Finding("warn", problem) for problem in unread[:UNREAD_SHOWN])
    if len(unread) > UNREAD_SHOWN:
        yield Finding("warn", f"{len(unread) - UNREAD_SHOWN} more files cannot be read", "wolf-index names them all")


def _capabilities(workspace: Workspace) -> Iterator[Finding]:
    catalog = load_catalog(workspace)
    usable = sum(tool.available for tool in catalog.tools.values())
    yield Finding("ok", f"{len(catalog.capabilities)} loaded, with {usable} usable tools")
    reported = [problem for _, problem in catalog.problems]
    yield from (Finding("fail", problem) for problem in reported)
    wanted = [tool for tool in catalog.tools.values() if not is_switched_off(workspace, tool)]
    unusable = {(tool.capability, tool.problem) for tool in wanted if not tool.available}
    for capability, problem in sorted(unusable):
        if not any(problem in other for other in reported):
            yield Finding("warn", f"{capability}: {problem}")
    yield from _out_of_date(workspace, catalog)
    yield from _remote_servers(workspace, catalog)
    yield from (Finding("fail", problem) for problem in hooks.problems(workspace))
    if waiting := list_pending(workspace):
        yield Finding("warn", f"{len(waiting)} call(s) await your approval", "run: wolf-inbox, or wolf-tool pending")


def _remote_servers(workspace: Workspace, catalog: Catalog) -> Iterator[Finding]:
    """Only the server knows whether a login still holds. One that is a program is not started."""
    for server in [found for found in catalog.capabilities.values() if found.server and not found.problems]:
        if not is_remote(workspace.config.mcp_servers[server.server]):
            continue
        toolbox = Toolbox(workspace, catalog, Events(workspace), Control(SERVER_SECONDS), None)
        try:
            toolbox.refresh(server, Caller(workspace.root))
            yield Finding("ok", f"the MCP server {server.server} answers")
        except WolfError as error:
            yield Finding.of(error, "warn", about=server.name)


def _transcribe(workspace: Workspace) -> Iterator[Finding]:
    """Sends no recording, as that may cost money."""
    settings = workspace.config.transcribe
    if settings.command and not is_program(settings.command):
        yield Finding("warn", '"transcribe.command" does not start with a program on PATH', "give its whole path")
    elif settings.command:
        yield Finding("ok", f"recordings go to {split(settings.command)[0]}")
    elif settings.url:
        ask_endpoint(workspace, "GET", "models")  # Not every server has the list, so any answer will do.
        model = settings.model or usual_model(settings.url)
        yield Finding("ok", f"recordings go to {urlsplit(settings.url).hostname}, for {model}")
    else:
        yield Finding("ok", 'off, until the config has "transcribe"')


def _search(workspace: Workspace) -> Iterator[Finding]:
    """Sends no query."""
    settings = workspace.config.web.search
    service = (settings.service or "searxng").lower()
    offer = "wolf-config set web.search.service tavily, which needs no key, and sends queries to api.tavily.com"
    if not settings.raw.data:
        yield Finding("ok", f"off; to turn it on, run: {offer}")
    elif service == "searxng" and not settings.url:
        yield Finding("fail", "searxng has no address", f"set web.search.url, or run: {offer}")
    elif service == "brave" and not workspace.secrets.get("BRAVE_API_KEY"):
        yield Finding("fail", "brave needs a key", f"run: wolf-config key BRAVE_API_KEY; or: {offer}")
    else:
        yield Finding("ok", f"queries go to {urlsplit(settings.url or '').hostname or service}")


def _out_of_date(workspace: Workspace, catalog: Catalog) -> Iterator[Finding]:
    """Shipped files that the owner edited, and that an upgrade therefore left as they were."""
    behind = dict.fromkeys(missed_upgrades(workspace), "a newer version is shipped")
    for capability in catalog.capabilities.values():
        if lacking := _lacking_arguments(workspace, capability):
            behind[workspace.relative(capability.source)] = f"it lacks {', '.join(lacking)}"
    for name, reason in behind.items():
        fix = f"move it aside, run: wolf-init --restore {shipped_name(name)}, and make your edits again"
        yield Finding("warn", f"{workspace.root / name} was edited and is out of date, as {reason}", fix)


def _lacking_arguments(workspace: Workspace, capability: Capability) -> list[str]:
    """The ledger of an earlier release does not say which version an edit was made from, but these show it."""
    shipped = shipped_files().get(workspace.relative(capability.source))
    if not (capability.folder and shipped):
        return []
    present = {tool.name: tool.parameters.get("properties", {}) for tool in capability.tools}
    return [
        f"the argument {argument} of {tool['name']}"
        for tool in parse_front_matter(shipped.decode(), capability.source).get("tools", ())
        for argument in (tool_fields(tool, capability.source).get("parameters") or {}).get("properties", ())
        if tool["name"] in present and argument not in present[tool["name"]]
    ]


def _addon(addon: Addon, workspace: Workspace) -> Iterator[Finding]:
    if addon.settings and not workspace.config.raw.get(addon.name):
        yield Finding("ok", f'off, until the config has "{addon.name}"')
        return
    redact = workspace.secrets.redact
    try:
        for status, message, fix in load(addon, addon.check)(workspace):
            yield Finding(status, redact(message), redact(fix))
    except (WolfError, OSError):
        raise
    except Exception as error:
        raise broken(addon.name, error) from None


def _sandbox(workspace: Workspace) -> Iterator[Finding]:
    if not (mode := workspace.config.sandbox):
        yield Finding("ok", "off; for fewer questions, run: wolf-config set sandbox auto")
    elif problem := (engine := find_engine(workspace)).problem:
        yield Finding("warn" if mode == "auto" else "fail", problem)
    else:
        yield Finding("ok", f"commands are confined by {engine.program}")


def _heartbeat(workspace: Workspace) -> Iterator[Finding]:
    with noting_warnings() as warnings:
        records, problems = coming_heartbeats(workspace)
    coming = f"; the next is {records[0]['id']} at {records[0]['next']}" if records and records[0]["next"] else ""
    yield Finding("ok", f"{len(records)} scheduled{coming}")
    yield from map(Finding.of, problems)
    yield from (Finding("warn", warning) for warning in warnings)
    for record in records:
        if record["status"] in FAILURES:
            why = gist(record["result"] or "its process died")
            yield Finding("warn", f"{record['id']} failed last time: {why}", f"try it: wolf-cron run {record['id']}")
        elif record["status"] == "limit":
            yield Finding("warn", f"{record['id']} was stopped last time: {record['result']}")
        elif record["schedule"].lower().startswith("once") and not (record["next"] or record["status"]):
            yield Finding("warn", f"{record['id']} was first seen after its time", "give it a later time, or delete it")
    if not shutil.which("git"):
        yield Finding("fail", "git is not on PATH, so no job can run", "install git")


def _workflows(workspace: Workspace) -> Iterator[Finding]:
    problems = flows.problems(workspace)
    yield from (Finding.of(problem, "warn") for problem in problems)
    if not problems:
        yield Finding("ok", "workflows, integrations and the outbox are in order")
    for name in enabled_integrations(workspace):
        try:
            if found := probe_integration(workspace, name):
                yield Finding("ok", found)
        except WolfError as error:
            yield Finding.of(error, about=name)


def _timers(workspace: Workspace) -> Iterator[Finding]:
    status = service_status(workspace)
    if status.driver:
        yield Finding("ok", f"kept going by {'wolf-service run' if status.driver == 'foreground' else status.driver}")
    else:
        yield Finding("warn", "no timer runs schedules, reminders or consolidation", "run: wolf-service install")
    for unit in status.unwell:
        yield Finding("fail", f"{unit.name} {unit.problem}", f"read {unit.log}, then run: wolf-service install")
    yield from (Finding.of(problem, "warn") for problem in (schedule_elsewhere(workspace), *orphans()) if problem)
    if status.driver and (names := shell_only_keys(workspace)):
        yield Finding("warn", f"timers do not see {', '.join(names)}", f"add it to {workspace.secrets_file}")
    if status.driver and status.driver != "foreground":
        given = timer_variables(workspace, status.driver)
        yield from (Finding.of(problem, "warn") for problem in differences(workspace, given))


def _lingering(workspace: Workspace) -> Iterator[Finding]:
    if is_lingering():
        yield Finding("ok", "user units run from boot, with nobody logged in")
    elif service_status(workspace).driver == "systemd":
        yield Finding("warn", "the units stop when you log out", "run: loginctl enable-linger")
    else:
        yield Finding("ok", "off, which matters only once systemd runs the timers (loginctl enable-linger)")


CHECKS: dict[str, Callable[[Workspace], Iterator[Finding]]] = {
    "config": _config,
    "disk": _disk,
    "model": _model,
    "index": _index,
    "sources": _sources,
    "conflicts": _conflicts,
    "files": _files,
    "capabilities": _capabilities,
    "sandbox": _sandbox,
    "transcribe": _transcribe,
    "search": _search,
    "prompt": _prompt,
    "heartbeat": _heartbeat,
    "workflows": _workflows,
    "timers": _timers,
    "lingering": _lingering,
}
