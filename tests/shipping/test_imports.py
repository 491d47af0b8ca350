"""Rules for the source as a whole, above all for its imports, those inside functions included."""

import re
import shutil
import subprocess
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
import pytest
from support.home import BIN, REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
DEPENDENCIES = PROJECT["dependencies"]
ADDON_WORDS = {*PROJECT["entry-points"]["wolftools.addons"], "mailbox", "maildir", "imap", "smtp", "caldav"}
# Where such a word means something else: an effect of any tool, programs, algebra, and other agents' channels.
OTHER_MEANINGS = {
    "tools/": r'"(effect\.)?mail"|sends mail in your name|s\?mail',
    "memory/index/": "matrix",
    "importing/": '"acp"',
}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(
        "wolftools", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_every_package_of_the_base_install_is_imported(graph):
    providers = packages_distributions()
    imported = {canonical(name) for module in graph.modules for name in providers.get(module, ())}
    declared = {canonical(re.match(r"[\w.-]+", requirement)[0]) for requirement in DEPENDENCIES}
    assert declared >= {"click", "python-frontmatter", "sqlite-fts4", "croniter", "jsonlines", "httpx", "filelock"}
    assert declared - imported == set()


def test_no_modules_import_each_other_in_a_circle(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as circle:
        pytest.fail(" imports ".join(reversed(circle.args[1])))


def addons_named_in(package):
    """Outside comments. A word counts inside a longer name too, as in check_mail or MailChannel."""
    found = []
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package).as_posix()
        if name.startswith("addons/"):
            continue
        code = re.sub(r"(?m)(^| )# .*", "", path.read_text(encoding="utf-8"))
        for folder, pattern in OTHER_MEANINGS.items():
            code = re.sub(pattern, "", code) if name.startswith(folder) else code
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", code)}
        found += [f"{name}: {word}" for word in sorted(words & ADDON_WORDS)]
    return found


def test_the_core_names_no_addon():
    assert addons_named_in(REPOSITORY / "wolftools") == []


def test_each_rule_about_addons_can_fail(tmp_path):
    package = shutil.copytree(REPOSITORY / "wolftools", tmp_path / "wolftools", ignore=lambda *_: ["__pycache__"])
    (package / "cli/extra.py").write_text("def check():\n    from wolftools.addons.mail import reading\n")
    (package / "tools/extra.py").write_text("TELEGRAM_TOKEN = 'calendars'\n")
    (package / "addons/matrix/extra.py").write_text("import wolftools.workspace.paths, wolftools.base.child\n")
    (package / "addons/calendars/extra.py").write_text("import wolftools.addons.mail.message\n")

    assert addons_named_in(package) == ["cli/extra.py: mail", "tools/extra.py: calendars", "tools/extra.py: telegram"]
    argv = [BIN / "lint-imports", "--no-cache", "--config", REPOSITORY / "pyproject.toml"]
    said = " ".join(subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout.split())
    for rule in ("never imports an add-on", "a short list from base", "No add-on imports another"):
        assert f"{rule} BROKEN" in said
    assert "extra -> wolftools.workspace.paths" in said and "extra -> wolftools.base.child" in said


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, and so in Debian 12, that ends a match in the wrong place. An atomic group does not."""
    possessive = re.compile(r"(?<!\\)\)[*+?]\+")
    assert [path.name for path in REPOSITORY.glob("wolftools/**/*.py") if possessive.search(path.read_text())] == []
