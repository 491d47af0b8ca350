"""What is done differently on macOS, as far as another system can show it. None of this has run on a Mac."""

import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.request import getproxies_environment

import pytest

from wolftools.base import child, paths
from wolftools.tools.gate.protected import SecretFiles
from wolftools.tools.run.searching import Search
from wolftools.tools.sandbox.plan import Plan
from wolftools.tools.sandbox.seatbelt import new_temporary_folder, seatbelt_command
from wolftools.tools.sandbox.survey import Survey
from wolftools.tools.sandbox.view import is_shown, view_of

PRIVATE = ("Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures")


@pytest.fixture
def listed(tools, monkeypatch):
    """The private folders that have been listed, in a home that has them all."""
    home, seen, scandir = tools.home.path, set(), os.scandir
    for name in (*PRIVATE, "Documents/kiln", "notes/Music"):
        (home / name).mkdir(parents=True)
        (home / name / "cones.txt").write_text("cone six")

    def noting(path):
        seen.update(name for name in PRIVATE if Path(path) == home / name)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", noting)
    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="darwin"))
    return seen


def test_a_private_folder_is_neither_walked_nor_shown_until_it_is_named(tools, listed):
    home = tools.home.path

    def shown(*named):
        plan = Plan(True, searched=list(map(str, named)), opened=list(map(str, named)))
        view = view_of(plan, Survey(plan, SecretFiles(tools.workspace)))
        return {name for name in (*PRIVATE, "Documents/kiln", "notes/Music") if is_shown(home / name / "a", view)}

    os.link(home / "notes/Music/cones.txt", home.parent / "linked")  # A secret's other name is looked for in Library.
    assert shown() == shown(home) == {"notes/Music"}
    assert shown(home / "Documents/kiln") == {"notes/Music", "Documents/kiln"}
    assert not listed
    assert "Downloads" in shown(home / "Downloads") and listed == {"Downloads"}


def test_a_search_of_the_home_folder_passes_over_the_private_ones_and_says_so(tools, listed):
    home = tools.home.path
    call = SimpleNamespace(workspace=tools.workspace.root, cwd=home, guest=False)
    found = Search(call).run("cone six", home)
    assert "notes/Music/cones.txt" in found and "macOS keeps Desktop, Documents" in found and not listed
    assert "Desktop/cones.txt" in Search(call).run("cone six", home / "Desktop")


def test_mktemp_and_apples_git_get_the_commands_own_temporary_folder(tools, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "xcrun_db").write_text("where git is")
    plan, folder = Plan(True), new_temporary_folder()
    survey = Survey(plan, SecretFiles(tools.workspace))
    words = seatbelt_command(plan, survey, view_of(plan, survey), folder)
    script = 'cat "$xcrun_db"; echo; echo "$xcrun_db"; mktemp -d "${TMPDIR}x.XXXXXX"'
    cached, *made = tools.home.run(*words[words.index("--") + 1 :], "sh", "-c", script).out.splitlines()
    assert cached == "where git is" and [Path(path).parent for path in made] == [folder, folder]
    profile, (parameter,) = words[2], [word[2:].partition("=")[0] for word in words if word.endswith(f"={folder}")]
    assert [rule for rule in profile.splitlines() if "(allow file-write*" in rule] == [
        f'(allow file-write* (subpath (param "{parameter}")))'
    ]
    assert "dirhelper" not in profile and "membership" not in profile


@pytest.mark.parametrize("exempt", ["", "a.invalid"])
def test_a_forked_process_does_not_ask_the_system_for_its_proxies(monkeypatch, exempt):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", exempt)
    monkeypatch.setattr(sys, "platform", "darwin")
    if not (pid := child.fork()):
        os._exit(getproxies_environment() != {"no": exempt or "localhost"})  # Python asks only if this is empty.
    assert os.waitpid(pid, 0)[1] == 0 and "no_proxy" not in os.environ
