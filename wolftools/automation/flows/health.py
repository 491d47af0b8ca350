"""What is wrong with the workflows, the integrations and the outbox, found without the network."""

from wolftools.automation.flows.execute import check_runnable
from wolftools.automation.integrations.registry import describe_integrations
from wolftools.automation.outbox.delivery import pending
from wolftools.workspace.bindings import list_workflows
from wolftools.workspace.errors import WolfError
from wolftools.workspace.jsontext import Json
from wolftools.workspace.paths import Workspace
from wolftools.workspace.records import new_record


def describe_workflows(workspace: Workspace) -> list[Json]:
    records = []
    for workflow in list_workflows(workspace):
        record = new_record("workflow", name=workflow.name, on=list(workflow.events), path=str(workflow.path))
        try:
            check_runnable(workflow)
            records.append(record | {"problem": None})
        except WolfError as error:
            records.append(record | {"problem": str(error)})
    return records


def problems(workspace: Workspace) -> list[str]:
    """Sentences that each name a fix."""
    found = [record["problem"] for record in describe_workflows(workspace) if record["problem"]]
    for record in describe_integrations(workspace):
        if record["problem"]:
            found.append(record["problem"])
        elif record["listens"] and not record["running"]:
            found.append(f"{record['name']} is on, but nothing listens; run wolf-service install")
    if waiting := pending(workspace):
        found.append(f"{len(waiting)} message(s) have not been sent; wolf-send --pending shows them, and why")
    return found
