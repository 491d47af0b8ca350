"""wolf status: where things stand, from files alone."""

from wolftools.agent.reports import cost_text, short_paths, waiting_line
from wolftools.automation.schedule.entries import coming_heartbeats
from wolftools.automation.schedule.ownership import schedule_elsewhere
from wolftools.base.jsontext import Json
from wolftools.cli.common import chosen_workspace, complain, show
from wolftools.models.spending.ledger import counted, entries, ledger_file, report
from wolftools.records.pipe import new_record
from wolftools.service.timers import service_status
from wolftools.workspace.waiting import count_waiting


def show_status() -> None:
    workspace = chosen_workspace()
    today, limits = workspace.now().date(), workspace.config.limits
    rows = report(workspace, ["day"], today, today)
    spent = {
        name: sum(row[name] for row in rows) for name in ("calls", "input", "output", "known_cost", "unpriced_calls")
    }
    spent["counted"] = sum(map(counted, entries(ledger_file(workspace, str(today)))))
    messages, approvals = count_waiting(str(workspace.root))
    scheduled, problems = coming_heartbeats(workspace)
    coming = next((record for record in scheduled if record["next"]), None)
    record = new_record(
        "status",
        workspace=str(workspace.root),
        model=workspace.config.model,
        today=spent | {"daily_tokens": limits.daily_tokens, "daily_cost": limits.daily_cost},
        messages=messages,
        approvals=approvals,
        timer=service_status(workspace).driver,
        next=coming and {"name": coming["name"], "time": coming["next"]},
    )
    show(record, "\n".join(f"{name:<11}{value}" for name, value in _facts(record).items()))
    if elsewhere := schedule_elsewhere(workspace):
        complain(str(elsewhere))
    for problem in problems:
        complain(str(problem))


def _facts(record: Json) -> dict[str, str]:
    today, coming = record["today"], record["next"]
    cost = "cost " + cost_text(today)
    cost += "" if today["daily_cost"] is None else f" of ${today['daily_cost']:,.2f}"
    return {
        "Workspace": short_paths(record["workspace"]),
        "Model": record["model"] or "none yet; wolf-config set model PROVIDER/NAME",
        "Today": f"{today['counted']:,.0f} of {today['daily_tokens']:,.0f} tokens, {cost}",
        "Inbox": waiting_line(record["messages"], record["approvals"]) or "nothing waits",
        "Timer": record["timer"] or "none, so nothing scheduled runs; wolf-service install",
        "Next": f"{coming['time'][:16].replace('T', ' ')}  {coming['name']}" if coming else "nothing is scheduled",
    }
