"""Clearing the logs that are past their time. Episodes and sessions are never among them."""

from datetime import datetime, timedelta

from wolftools.automation.jobs.expiry import expire_runs
from wolftools.context.snapshots import prune_snapshots
from wolftools.memory import trash
from wolftools.memory.markdown import day_in
from wolftools.workspace.paths import Workspace

EVENT_DAYS = 30


def clear_old_logs(workspace: Workspace, now: datetime) -> dict[str, int]:
    """How many of each kind went."""
    days = min(workspace.config.integer("retention.event_days", EVENT_DAYS, least=1), now.toordinal() - 1)
    oldest = (now.date() - timedelta(days)).isoformat()
    events = [path for path in workspace.corpus.glob("*.log.md") if (day_in(path.name) or oldest) < oldest]
    for path in [*events, *trash.expired(workspace, now)]:
        path.unlink(missing_ok=True)
    return {
        "event_logs": len(events),
        "snapshots": prune_snapshots(workspace, now),
        "job_runs": len(expire_runs(workspace, now)),
    }
