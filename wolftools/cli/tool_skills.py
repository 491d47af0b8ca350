"""wolf-tool add, update and remove"""

import sys
import termios
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import click

from wolftools.base.errors import InputError, LimitError, WolfError
from wolftools.base.text import some_of
from wolftools.cli.common import Command, chosen_workspace, complain, show
from wolftools.records.pipe import new_record
from wolftools.tools.caller import TERMINAL, terminal_ask
from wolftools.tools.registry import installing, review
from wolftools.tools.registry.installing import Candidate
from wolftools.tools.registry.sources import opened, parse_source
from wolftools.workspace.paths import Workspace
from wolftools.workspace.trash import REMOVED_SKILLS

yes_option = click.option("-y", "--yes", is_flag=True, help="Show it, and go ahead without asking.")
ref_option = click.option("--ref", default="", metavar="REF", help="Take this branch, tag or commit.")


@click.command(cls=Command)
@click.argument("source")
@yes_option
@ref_option
@click.option("--path", default="", metavar="FOLDER", help="Look only in this folder of the source.")
@click.option("--skill", "wanted", metavar="NAME", multiple=True, help="Take only this skill. May be repeated.")
@click.option("--as", "name", default="", metavar="NAME", help="Install one skill under another name.")
def add(source: str, yes: bool, ref: str, path: str, wanted: tuple[str, ...], name: str) -> None:
    """Install the skills in a folder or a git repository, once you have seen them.

    \b
    Example:
      wolf-tool add https://github.com/anthropics/skills --skill pdf
    """
    workspace, status = chosen_workspace(), 0
    candidates: dict[str, Candidate] = {}
    with opened(parse_source(source, ref, path)) as tree:
        if not (folders := tree.skill_folders()):
            place, which = tree.source.address_of(tree.source.path), "committed " if tree.commit else ""
            raise InputError(f"{place} holds no {which}SKILL.md", fix="give a skill, or a folder or repository of them")
        for folder in folders:
            try:
                candidate = installing.read_candidate(workspace, tree, folder)
            except InputError as error:
                if not wanted or folder.rpartition("/")[2] in wanted:
                    complain(str(error))
                    status = error.status
                continue
            first = candidates.setdefault(candidate.name, candidate)
            if first.files != candidate.files and (not wanted or candidate.name in wanted):
                complain(f"{folder} is left out, as another skill there is {first.name}; add it with --path and --as")
    if missing := [each for each in wanted if each not in candidates]:
        raise InputError(f"it has no skill {missing[0]}", fix=f"it has: {some_of(list(candidates), 50) or 'none'}")
    chosen = [candidates[each] for each in dict.fromkeys(wanted or candidates)]
    if name and len(chosen) > 1:
        raise InputError("--as names one skill, and this source has several", fix="choose one with --skill")
    chosen = [replace(candidate, name=name or candidate.name) for candidate in chosen]
    sys.exit(_each(partial(_add, workspace, candidate, yes) for candidate in chosen) or status)


def _add(workspace: Workspace, candidate: Candidate, yes: bool) -> None:
    installing.folder_of(workspace, candidate.name)  # A bad name is refused before the question.
    if installing.is_installed(workspace, candidate):
        _report(workspace, candidate, "unchanged")
    elif _agreed(candidate, review.review_new(candidate), "Install", yes):
        installing.install(workspace, candidate)
        _report(workspace, candidate, "installed")


@click.command(cls=Command)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@yes_option
@ref_option
def update(names: tuple[str, ...], yes: bool, ref: str) -> None:
    """Bring installed skills, or all of them, up to date, once you have seen the diff.

    \b
    Example:
      wolf-tool update pdf
    """
    workspace = chosen_workspace()
    if ref and not names:
        raise click.UsageError("--ref needs the name of a skill")
    if not (chosen := names or installing.installed_names(workspace)):
        complain("no skill is installed; see wolf-tool add --help")
    sys.exit(_each(partial(_update, workspace, name, ref, yes) for name in chosen))


def _update(workspace: Workspace, name: str, ref: str, yes: bool) -> None:
    source = installing.record_of(workspace, name).origin
    with opened(replace(source, ref=ref or source.ref)) as tree:
        candidate = installing.read_candidate(workspace, tree, source.path, name)
    plan = installing.plan_update(workspace, candidate)
    if not plan.changed:
        if plan.before != candidate.record:  # Only the pin moves.
            installing.apply_update(workspace, plan)
        _report(workspace, candidate, "unchanged")
    elif _agreed(candidate, review.review_update(plan), "Update", yes):
        installing.apply_update(workspace, plan)
        _report(workspace, candidate, "updated")


@click.command(cls=Command)
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def remove(names: tuple[str, ...]) -> None:
    """Move installed skills to the trash."""
    sys.exit(_each(partial(_remove, chosen_workspace(), name) for name in names))


def _remove(workspace: Workspace, name: str) -> None:
    kept = installing.remove(workspace, name)
    record = new_record("skill", name=name, status="removed", path=str(kept))
    show(record, f"removed {name}; for {REMOVED_SKILLS.days} days it is in {kept}")


def _each(steps: Iterable[Callable[[], None]]) -> int:
    """One skill's failure does not stop the next. Returns the exit status."""
    status = 0
    for step in steps:
        try:
            step()
        except WolfError as error:
            complain(str(error))
            status = error.status
    return status


def _agreed(candidate: Candidate, shown: str, verb: str, yes: bool) -> bool:
    if yes or not terminal_ask():
        click.echo(shown, err=True)
        if not yes:
            raise LimitError(f"{candidate.name} needs your approval", fix="run this on a terminal, or add --yes")
        return True
    with open(TERMINAL, "rb", buffering=0) as keys, open(TERMINAL, "w", encoding="utf-8") as screen:
        print(f"\n{shown}", file=screen)
        while True:
            termios.tcflush(keys, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
            print(f"{verb} {candidate.name}? [y] yes  [s] show every file  [n] no: ", end="", file=screen, flush=True)
            answer = keys.readline().decode(errors="replace").strip().lower()
            if answer in ("s", "show"):
                print(review.show_files(candidate, list(candidate.files)), file=screen)
            elif answer in ("y", "yes", "n", "no", ""):
                return answer.startswith("y")


def _report(workspace: Workspace, candidate: Candidate, status: str) -> None:
    name, record = candidate.name, candidate.record
    fields = {
        "path": str(installing.folder_of(workspace, name)),
        "source": record.source,
        "commit": record.commit or None,
        "code": review.code_files(candidate),
        "tools": [tool.name for tool in candidate.declared.tools],
    }
    show(new_record("skill", name=name, status=status, **fields), f"{name}: {status}, from {review.origin(record)}")
