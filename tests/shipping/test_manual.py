"""The manual against the commands."""

import re
import subprocess
import tomllib

import click
import pytest
from support.home import REPOSITORY
from support.programs import needs

from wolftools.cli import COMMANDS
from wolftools.cli.completion import click_command
from wolftools.workspace.addons import installed_addons

NAMES = sorted(tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["scripts"])
PAGES = sorted(REPOSITORY.glob("man/man?/*"))
MARKDOWN = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def rendered(page):
    text = subprocess.run(["mandoc", "-Tascii", "-Owidth=500", page], capture_output=True, text=True, check=True).stdout
    return re.sub(".\b", "", text)


def words_of(command):
    """Every flag and subcommand that `--help` shows."""
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden and option.name != "version":
            yield from (flag for flag in option.opts + option.secondary_opts if flag not in ("--workspace", "--agent"))
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield name
            yield from words_of(child)


def test_every_command_has_a_launcher_and_is_known_to_wolf():
    added = [name for addon in installed_addons().values() for name in addon.commands]
    assert ["wolf", *sorted(f"wolf-{name}" for name in (*COMMANDS, *added))] == NAMES
    assert sorted(path.name for path in REPOSITORY.glob("bin/wolf*")) == NAMES


@needs("mandoc")
@pytest.mark.parametrize("name", NAMES)
def test_every_flag_and_subcommand_is_in_its_man_page(name):
    text = rendered(REPOSITORY / f"man/man1/{name}.1")
    words = set(words_of(click_command(name.removeprefix("wolf-"))))
    assert not {word for word in words if not re.search(rf"(?<![\w-]){word}(?![\w-])", text)}
    assert "\nEXAMPLES\n" in text


@pytest.mark.parametrize("name", NAMES)
def test_help_needs_no_workspace_and_shows_an_example(home, name):
    assert re.search(r"Examples?:\n.*wolf", home.run(name, "-h").out)
    assert not (home.path / ".wolffish").exists()


@needs("mandoc")
def test_pages_are_well_formed_and_refer_to_pages_that_exist():
    assert subprocess.run(["mandoc", "-Tlint", "-Wwarning", *PAGES], capture_output=True, text=True).stdout == ""
    sources = [*PAGES, *MARKDOWN, *REPOSITORY.glob("wolftools/**/*.py"), *REPOSITORY.glob("wolftools/**/*.md")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    cited = re.findall(r"^\.Xr (wolf\S*) (\d)", text, re.MULTILINE) + re.findall(r"\b(wolf[a-z-]*)\((\d)\)", text)
    assert {f"{name}.{section}" for name, section in cited} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
