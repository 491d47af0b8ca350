"""wolf-tool"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wolftools.base import limits
from wolftools.base.control import Control
from wolftools.base.errors import InputError, WolfError
from wolftools.base.jsontext import Json, parse_object
from wolftools.base.text import clip
from wolftools.cli import tool_skills
from wolftools.cli.common import chosen_workspace, complain, group, show, standard_input, wants_json
from wolftools.records.pipe import exit_status, new_record
from wolftools.records.scope import check_scope, guest_session, parse_pairs
from wolftools.tools.approvals import close_dead_claims, list_pending
from wolftools.tools.caller import Ask, Caller, Choice, describe, terminal_ask
from wolftools.tools.gate.rules import check_rule
from wolftools.tools.mcp.entries import is_on, login_file
from wolftools.tools.mcp.login import change_login
from wolftools.tools.mcp.servers import is_listed
from wolftools.tools.registry import authoring
from wolftools.tools.registry.catalog import Capability, Tool, load_catalog
from wolftools.tools.run import background
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace


@group("wolf-tool")
def main() -> None:
    """List, judge or run the agent's tools, through the same gate as the model.

    \b
    Example:
      wolf-tool check shell_exec '{"command": "git push"}'
    """


for skill_command in (tool_skills.add, tool_skills.update, tool_skills.remove):
    main.add_command(skill_command)


@main.command("list")
def list_tools() -> None:
    """List every declared tool, usable or not."""
    workspace = chosen_workspace()
    catalog = load_catalog(workspace)
    for tool in (*catalog.tools.values(), *catalog.shadowed):
        summary = tool.description if tool.available else f"unavailable: {tool.problem}"
        show(_tool_record(tool), f"{tool.name:24} {tool.capability:14} {clip(summary, 100)}")
    for _, problem in catalog.problems:
        complain(problem)
    for capability in catalog.capabilities.values():
        if capability.server and not capability.problems and not is_listed(workspace, capability.server):
            complain(f"the tools of the MCP server {capability.name} are not known yet; run wolf-tool refresh")


def _tool_record(tool: Tool) -> Json:
    state = {"available": tool.available, "problem": tool.problem or None, "effect": tool.effect}
    return new_record("tool", **tool.definition(), capability=tool.capability, **state)


def caller_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--guest", is_flag=True, help="Call as a guest; needs --scope."),
        click.option("--scope", metavar="K=V", multiple=True, help="Call from this scope."),
        click.option("--tainted", is_flag=True, help="Call as a turn that has read outside text."),
        click.option("--session", metavar="NAME", help="Call as part of this session."),
        click.option("--allow", metavar="RULE", multiple=True, help="Allow what this rule matches, without approval."),
    ):
        function = option(function)
    return function


def caller_from(
    allow: tuple[str, ...], session: str | None, tainted: bool, scope: tuple[str, ...], guest: bool
) -> Caller:
    checked = check_scope(parse_pairs(scope), "--scope")
    return Caller(
        cwd=Path.cwd(),
        session=guest_session(checked) if guest else session,
        scope=checked,
        guest=guest,
        tainted=tainted or guest,
        allow=tuple(check_rule(rule).text for rule in allow),
    )


def _arguments(text: str) -> Json:
    if text == "-":
        text = standard_input(limits.RECORD_BYTES, "send less")
    return parse_object(text, "the tool's arguments")


def _toolbox(workspace: Workspace, session: str | None = None, ask: Ask | None = None) -> Toolbox:
    events = Events(workspace, session=session)
    return Toolbox(workspace, load_catalog(workspace, events), events, Control(), ask)


@main.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@caller_options
def check(name: str, arguments: str, **who: Any) -> None:
    """Give the gate's verdict on a call, and the rule behind it. Nothing runs.

    \b
    Example:
      wolf-tool check file_read '{"path": "~/.ssh/config"}'
    """
    workspace = chosen_workspace()
    verdict = _toolbox(workspace).check(name, _arguments(arguments), caller_from(**who))
    fields = workspace.secrets.redact({"rule": verdict.rule, "reason": verdict.reason, "remember": verdict.remember})
    show(
        new_record("verdict", name=name, verdict=verdict.decision, **fields),
        f"{verdict.decision}: {fields['reason']} [{fields['rule']}]",
    )
    sys.exit(0 if verdict.decision == "allow" else 3)


@main.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@caller_options
@click.option("-y", "--yes", is_flag=True, help="Approve the call if the gate asks. A block still holds.")
def run(name: str, arguments: str, yes: bool, **who: Any) -> None:
    """Run a tool. JSON is its arguments; - reads them from standard input.

    \b
    Example:
      wolf-tool run shell_exec '{"command": "df -h"}'
    """
    caller = caller_from(**who)
    toolbox = _toolbox(chosen_workspace(), caller.session, (lambda _: "once") if yes else terminal_ask())
    result = toolbox.call(name, _arguments(arguments), caller)
    details = {"outside": result.outside, "pending": result.pending, "attempts": result.attempts}
    show(new_record("result", name=name, outcome=result.outcome, output=result.output, **details), result.output)
    if result.invalid and wants_json():
        complain(result.output)
    sys.exit(2 if result.invalid else exit_status(result.outcome))


@main.command()
def pending() -> None:
    """List the calls that wait for approval, oldest first."""
    workspace = chosen_workspace()
    close_dead_claims(workspace)
    for waiting in list_pending(workspace):
        heading = f"{waiting.id}  {waiting.created[:16].replace('T', ' ')}  {waiting.caller.session or ''}".rstrip()
        show(waiting.record(workspace), f"{heading}\n{describe(waiting.question)}")


@main.command()
@click.argument("id")
@click.option("--session", "remember", flag_value="session", help="Also allow it for the rest of its session.")
@click.option("--always", "remember", flag_value="always", help="Also add a narrow rule to the config.")
def approve(id: str, remember: Choice | None) -> None:
    """Run a pending call, and let its session carry on.

    \b
    Example:
      wolf-tool approve 5c1e90ab --always
    """
    sys.exit(settle_and_show(id, remember or "once"))


@main.command()
@click.argument("id")
def deny(id: str) -> None:
    """Refuse a pending call, and let its session carry on."""
    sys.exit(settle_and_show(id, "deny"))


@main.command("background")
def list_background() -> None:
    """List the commands that were started in the background, and how each ended."""
    for record in background.list_background(chosen_workspace()):
        show(record, background.describe(record))


@main.command()
@click.argument("id")
def stop(id: str) -> None:
    """End a background command, and all that it started."""
    record = background.stop(chosen_workspace(), id)
    show(record, background.describe(record))


def settle_and_show(id: str, choice: Choice) -> int:
    """Returns the exit status."""
    from wolftools.agent.core import Agent  # All of a turn, which the other commands do without.
    from wolftools.turn.options import TurnOptions

    record = Agent(chosen_workspace()).settle(id, choice, TurnOptions(ask=terminal_ask()))
    run = record.get("run")
    show(
        record,
        f"{run['summary']}\n\n{run['status']}: {run['path']}".lstrip()
        if run
        else record.get("text") or record.get("output") or "",
    )
    ending = (run or record).get("status") or record["outcome"]
    return 0 if ending == "denied" and choice == "deny" else exit_status(ending)


@main.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a working capability to start from.

    \b
    Example:
      wolf-tool new kiln && wolf-tool run kiln_hello
    """
    workspace = chosen_workspace()
    folder, tool = authoring.create_skeleton(workspace, load_catalog(workspace), name)
    record = new_record("capability", name=name, path=str(folder), tools=[tool])
    show(record, f"wrote {folder}; try it with: wolf-tool run {tool}")


@main.command()
@click.argument("name", required=False)
def lint(name: str | None) -> None:
    """Explain what is wrong with a capability, given by name or path, or with all of them."""
    workspace = chosen_workspace()
    remarks = authoring.lint(workspace, load_catalog(workspace), name)
    for remark in remarks:
        record = new_record("problem", level=remark.level, path=str(remark.source), message=remark.message)
        show(record, f"{remark.level}: {remark.message}")
    sys.exit(1 if any(remark.level == "error" for remark in remarks) else 0)


@main.command()
@click.argument("name", required=False)
def refresh(name: str | None) -> None:
    """Start an MCP server of the config, or each of them, and note its tools."""
    workspace, status = chosen_workspace(), 0
    for server in _servers(workspace, name):
        try:
            _refresh(workspace, server)
        except WolfError as error:
            complain(str(error))
            status = error.status
    sys.exit(status)


@main.command()
@click.argument("name", metavar="SERVER")
def login(name: str) -> None:
    """Log in to an MCP server of the config, in a browser on this machine or another.

    \b
    Example:
      wolf-tool login linear
    """
    workspace = chosen_workspace()
    server = _servers(workspace, name)[0]
    change_login(workspace, server.server, "login")
    _refresh(workspace, server)


@main.command()
@click.argument("name", metavar="SERVER")
def logout(name: str) -> None:
    """Delete an MCP server's tokens, and ask it to revoke them."""
    workspace = chosen_workspace()
    entry, tokens = workspace.config.mcp_servers.get(name), login_file(workspace, name)
    if tokens.exists() and not (entry and is_on(entry)):
        tokens.unlink()
        complain(f"the tokens are deleted; {name} is off or not in the config, so it was not asked to revoke them")
    else:
        change_login(workspace, _servers(workspace, name)[0].server, "logout")


def _servers(workspace: Workspace, name: str | None) -> list[Capability]:
    capabilities = load_catalog(workspace).capabilities.values()
    servers = [found for found in capabilities if found.server and name in (None, found.name, found.server)]
    if name is not None and not servers:
        raise InputError(f'{workspace.config_file} names no server {name[:80]!r} that is on; see "mcpServers"')
    return servers


def _refresh(workspace: Workspace, server: Capability) -> None:
    tools = [tool.name for tool in _toolbox(workspace).refresh(server, Caller(Path.cwd())).tools]
    record = new_record("capability", name=server.name, path=str(server.source), tools=tools)
    show(record, f"{server.name}: {', '.join(tools) or 'no tools'}")
