"""The `jobs` capability. A subjob's limits come from its parent's run.json, never from the model."""

import json

from wolftools.api import ToolError, current_call

__all__ = ["job_run"]


def job_run(task: str) -> str:
    call = current_call()
    if call.guest:
        raise ToolError("a job has the owner's memory and tools, so a guest cannot start one", denied=True)
    argv = ["wolf-job", "run", "--json", *(["--outside"] if call.tainted else [])]
    if call.job_folder is None:
        destination = f"session:{call.session}" if call.session else "owner"
        run = json.loads(call.command(*argv, "--background", f"--to={destination}", stdin=task))
        return f"Started run {run['run_id']} in {run['path']}. Its result will be sent to this conversation."
    run = json.loads(call.command(*argv, f"--parent={call.job_folder.name}", stdin=task))
    if run["outside"]:
        call.mark_outside()
    where = f"Its files are in {run['path']}" if run["kept"] else "It made and said nothing."
    return f"{run['summary']}\n\n[Subjob {run['run_id']} succeeded. {where}]".lstrip()
