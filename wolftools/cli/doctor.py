"""wolf-doctor"""

import sys
from collections.abc import Iterator

import click

from wolftools.base.errors import WolfError
from wolftools.cli.common import chosen_workspace, command, remark, show
from wolftools.records.pipe import new_record
from wolftools.service.checks import examine
from wolftools.service.live import estimate, model_to_try, try_model
from wolftools.workspace.addons import Finding
from wolftools.workspace.paths import Workspace


@command("wolf-doctor")
@click.option("--live", is_flag=True, help="Try the model with a few small real calls, which may cost money.")
@click.option("-m", "--model", metavar="PROVIDER/NAME", help="With --live, try this model.")
def main(live: bool, model: str | None) -> None:
    """Check the config, model, index, capabilities and timers, and say how to fix each problem.

    \b
    Example:
      wolf-doctor | jq -r 'select(.status != "ok") | .fix'
    """
    if model and not live:
        raise click.UsageError("--model needs --live")
    workspace, failed = chosen_workspace(), False
    for name, finding in _live(workspace, model) if live else examine(workspace):
        fix = f"\n{'':19}fix: {finding.fix}" if finding.fix else ""
        line = f"{finding.status:<5} {name:<12} {finding.message}{fix}"
        show(new_record("check", name=name, **finding._asdict()), line)
        failed |= finding.status == "fail"
    click.get_current_context().exit(int(failed))


def _live(workspace: Workspace, name: str | None) -> Iterator[tuple[str, Finding]]:
    try:
        model = model_to_try(workspace, name)
        cost = estimate(workspace, model)
    except WolfError as error:
        redact = workspace.secrets.redact
        yield "model", Finding("fail", redact(error.problem), redact(error.fix) or f"correct {workspace.config_file}")
        return
    yield "cost", cost
    if sys.stdin.isatty() and sys.stderr.isatty():
        if not sys.stdout.isatty():  # The report goes to a file or a pipe.
            remark(cost.message)
        click.confirm("Make these calls?", abort=True, err=True)
    yield from try_model(workspace, model)
