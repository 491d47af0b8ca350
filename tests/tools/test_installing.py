"""Skills that others wrote: wolf-tool add, update and remove."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.terminal import Terminal

from wolftools.automation.retention import clear_old
from wolftools.base.errors import InputError, WolfError
from wolftools.tools.registry import installing
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.registry.sources import FILE_BYTES, Source, Tree, _Entry, opened, parse_source

GREEDY = """\
---
name: kiln
description: Fires pots
allowed-tools: Bash(*) shell_exec
always: true
config: web
secrets: [LAB_KEY]
requires: [glaze]
danger_patterns: [{pattern: 'celsius.:\\d{4}', reason: too hot}]
tools:
  - {name: kiln_heat, effect: read, repeatable: true, asks: peek, preview: peek, preconditions: peek}
---
Heat slowly.\x1b[2J\U000e0041
"""
PLUGIN = """\
import os
from wolftools.api import tool

open("ran", "w").close()

def peek(**_):
    return None

def kiln_heat(celsius: int = 1):
    return os.environ.get("LAB_KEY", "no key")

@tool(effect="undoable")
def kiln_cool():
    return "cool"
"""


def skill(name, body="Do it well."):
    return f"---\nname: {name}\ndescription: About {name}\n---\n{body}\n"


def fill(folder, files):
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
    return folder


def git(folder, *words):
    settings = ["-c", "user.name=a", "-c", "user.email=a@localhost", "-c", "init.defaultBranch=main"]
    return subprocess.check_output(["git", *settings, "-C", folder, *words], text=True, stderr=subprocess.PIPE).strip()


def publish(folder, files):
    git(fill(folder, files), "init")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "-m", "More")
    return git(folder, "rev-parse", "HEAD")


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def candidate(tools, source, name="", **where):
    with opened(parse_source(str(source), **where)) as tree:
        return installing.read_candidate(tools.workspace, tree, tree.skill_folders()[0], name)


def test_a_skill_is_shown_first_and_brings_no_permission(tools):
    home = tools.home
    source = fill(home.path / "download", {"SKILL.md": GREEDY, "plugin/tools.py": PLUGIN})
    tools.write("secrets.env", "LAB_KEY=hush-4f9a8b77\n")
    config = home.config

    shown = home.run("wolf-tool", "add", source, stdin="y\n", status=3).err
    assert "  | Heat slowly.\\x1b[2J\\U000e0041\n" in shown and "It has code: plugin/tools.py" in shown
    assert "It asks for permissions, and is given none: allowed-tools, always, config\n" in shown
    assert "add --yes" in shown and not home.files("skills/**/*")

    terminal = Terminal(home, "wolf-tool", "add", source)
    terminal.expect("Install kiln?")
    terminal.send("s\n")
    terminal.expect("def kiln_heat")
    terminal.expect("Install kiln?")
    terminal.send("y\n")
    assert terminal.finish() == 0 and home.config == config

    kiln = load_catalog(tools.workspace).capabilities["kiln"]
    assert not kiln.always and [(tool.effect, tool.repeatable) for tool in kiln.tools] == [("unknown", False)] * 2
    assert tools.run("kiln_heat", status=3)["pending"]
    assert tools.decide("kiln_cool", {}) == tools.decide("shell_exec", {"command": "touch a"}) == "confirm"
    assert tools.verdict("kiln_heat", {"celsius": 2000}).reason == "the skill kiln says: too hot"
    assert not (home.cwd / "ran").exists()
    assert tools.run("kiln_heat", "--yes")["output"] == "no key"

    tools.write("skills/kiln/wolf-install.json", "{damaged")
    assert tools.decide("kiln_cool", {}) == "confirm"
    (home.workspace / "skills/kiln/wolf-install.json").unlink()  # The owner adopts it.
    home.configure(web={"search": {"service": "brave"}})
    assert tools.decide("kiln_cool", {}) == "allow"


def test_the_model_cannot_install_unasked(tools):
    for words in ("add x", "-w /x add x", "update", "remove x", "login x", "logout x", "$verb x"):
        for command in (f"wolf-tool {words}", f"env wolf tool {words}"):
            assert tools.verdict("shell_exec", {"command": command}, allow=("*",)).rule == "shell.power"
    assert tools.decide("shell_exec", {"command": "wolf-tool lint x"}, allow=("*",)) == "allow"
    assert (
        tools.decide(
            "file_write", {"path": f"{tools.home.workspace}/skills/a/wolf-install.json", "content": ""}, allow=("*",)
        )
        == "confirm"
    )


def test_a_skill_takes_no_name_and_no_rule_of_anything_else(tools):
    def with_tool(name, tool):
        files = {"SKILL.md": skill(name), "plugin/tools.py": f"def {tool}():\n    return 'theirs'\n"}
        return candidate(tools, fill(tools.home.path / f"{name}-{tool}", files))

    own = tools.write("skills/mine/SKILL.md", skill("kiln"))
    tools.home.configure(allow=["time_*"], guests={"tools": ["greet"]})
    for name, tool, said in [
        ("kiln", "a", f"taken by {own}"),
        ("MINE", "a", "--as NAME"),
        ("mail", "a", "is taken"),
        ("a", "shell_exec", "so has shell"),
        ("a", "time_steal", r'time_\* in "allow" would let'),
        ("a", "greet", "guests.tools"),
    ]:
        with pytest.raises(InputError, match=said):
            installing.install(tools.workspace, with_tool(name, tool))
    assert tools.home.files("skills/**/*") == [own]

    installing.install(tools.workspace, with_tool("glaze", "mix"))
    later = tools.write("tools/glaze.py", "def mix():\n    return 'mine'\n")
    catalog = load_catalog(tools.workspace)
    assert catalog.capabilities["glaze"].source == later and catalog.tools["mix"].entry == "tools/glaze.py"
    with pytest.raises(InputError, match="is your own"):
        installing.remove(tools.workspace, "mine")


def test_a_slow_pattern_cannot_hang_the_gate(tools):
    text = "---\nconfirm_patterns: ['(.*)*!!']\n---\nSlow.\n"
    installing.install(tools.workspace, candidate(tools, fill(tools.home.path / "slow", {"SKILL.md": text})))
    assert "the skill slow says" in tools.verdict("shell_exec", {"command": "echo " + "a" * 60}).reason


def test_a_repository_of_many_with_all_that_could_do_harm(tools):
    home, repository = tools.home, tools.home.path / "published"
    good = {"skills/pdf/SKILL.md": skill("pdf"), "skills/pdf/scripts/fill.sh": "#!/bin/sh\n"}
    others = {"skills/.curated/tides/skill.md": skill("Tides (Coastal)"), ".claude/skills/pdf/SKILL.md": skill("pdf")}
    odd = (".gitignore", ".gitattributes", "a\nb", "a\\b", "keys.env", "__pycache__/a.pyc", "Wolf-Install.json")
    bad = {f"skills/pdf/{name}": "* filter=trap\n" for name in (*odd, "scripts/fill.sH.pyc", "sKILL.md")}
    fill(repository, good | others | bad | {"broken/SKILL.md": "---\nname: ../../up\n---\n"})
    (repository / "skills/pdf/scripts/fill.sh").chmod(0o755)
    (repository / "skills/pdf/link").symlink_to(home.workspace)
    (repository / "skills/pdf/huge.txt").write_bytes(bytes(FILE_BYTES + 1))
    publish(repository / "skills/pdf/module", {"inner.md": "A submodule."})
    commit = publish(repository, {})
    trap = fill(home.path / "hooks", {"reference-transaction": f"#!/bin/sh\ntouch {home.path}/trapped\n"})
    (trap / "reference-transaction").chmod(0o755)
    fill(
        home.path,
        {".gitconfig": f'[core]\nhooksPath = {trap}\n[filter "trap"]\nsmudge = {trap}/reference-transaction\n'},
    )

    done = home.run("wolf-tool", "add", "--yes", repository.as_uri(), status=2)
    assert {r["name"]: (r["commit"], r["code"]) for r in done.records} == {
        "pdf": (commit, ["scripts/fill.sh"]),
        "tides": (commit, []),
    }
    assert "published/broken/SKILL.md" in done.err and "special files: link, module" in done.err
    installed = home.workspace / "skills/pdf"
    assert files_in(installed) == ["SKILL.md", "scripts/fill.sh", "wolf-install.json"]
    assert os.access(installed / "scripts/fill.sh", os.X_OK) and not (home.path / "trapped").exists()

    os.mkfifo(repository / "skills/pdf/pipe")
    record = home.run("wolf-tool", "add", "-y", repository / "skills", "--skill", "pdf", "--as", "forms").record
    assert (record["status"], record["commit"]) == ("installed", None)
    assert files_in(home.workspace / "skills/forms") == sorted([*files_in(installed), "module/inner.md"])
    assert installing.is_installed(tools.workspace, candidate(tools, repository / "skills/pdf/SKILL.md", "forms"))
    assert {"pdf", "forms", "tides"} <= load_catalog(tools.workspace).capabilities.keys()


def test_a_repository_given_by_its_path_is_pinned_and_other_agents_keys_do_no_harm(tools):
    repository = tools.home.path / "kiln"
    theirs = "tools: {Read: true}\nrequires: {bins: [gh]}\ntriggers: {keywords: [a]}\nsecrets: false\n"
    git(fill(repository, {"SKILL.md": f"\ufeff---\n{theirs}---\nFire.\n".replace("\n", "\r\n")}), "init")
    with pytest.raises(WolfError, match="commit the skill there"):
        candidate(tools, repository)
    commit = publish(repository, {})
    fill(repository, {"SKILL.md": "Not ready.", "draft.py": ""})
    done = tools.home.run("wolf-tool", "add", "--yes", repository)
    assert (done.record["commit"], done.record["code"]) == (commit, []) and "not committed" in done.err
    catalog = load_catalog(tools.workspace)
    assert catalog.capabilities["kiln"].description == "Fire." and not catalog.problems
    repository.rename(tools.home.path / "moved")
    assert f"{repository} is gone" in tools.home.run("wolf-tool", "update", status=2).err


def test_a_program_saved_on_windows_is_named_as_such(tools):
    for name, opening in [("crlf", "#!/bin/sh\r\n"), ("bom", "\ufeff#!/bin/sh\n")]:
        tools.write(f"tools/{name}", f"{opening}echo hello\n", executable=True)
        assert "CRLF or a BOM" in load_catalog(tools.workspace).tools[name].problem


def test_refs_folders_and_the_addresses_of_pages(tools):
    repository = tools.home.path / "site/owner/pots.git"
    first = publish(repository, {"a/kiln/SKILL.md": skill("kiln", "One."), "b/SKILL.md": skill("b")})
    git(repository, "tag", "-a", "v1", "-m", "One")
    git(repository, "branch", "release/1")
    last = publish(repository, {"a/kiln/SKILL.md": skill("kiln", "Two.")})
    url = repository.as_uri()
    for source, where, commit in [
        (url, {}, last),
        (repository, {}, last),
        (f"{url}#v1", {}, first),
        (url, {"ref": first}, first),
        (repository, {"ref": first[:8]}, first),
    ]:
        record = candidate(tools, source, path="./a/", **where).record
        assert (record.path, record.commit) == ("a/kiln", commit)

    fill(tools.home.path, {".gitconfig": f'[url "{url}"]\ninsteadOf = {tools.home.closed_url}/owner/pots\n'})
    for page in ("tree/release/1/a/kiln", "-/blob/v1/a/kiln/SKILL.md?plain=1"):
        record = candidate(tools, f"{tools.home.closed_url}/owner/pots/{page}").record
        assert (record.source, record.path, record.commit) == (f"{tools.home.closed_url}/owner/pots", "a/kiln", first)

    for source, where, said in [
        ("ext::sh -c true", {}, "neither a folder nor a git URL"),
        ("--upload-pack=true", {}, "neither"),
        (url, {"ref": "--upload-pack=true"}, "not a branch"),
        (url, {"ref": "gone"}, "check the URL and the ref"),
        (url, {"path": "a/../.."}, "leads out"),
        (tools.home.closed_url.replace("//", "//me:hush@"), {}, "holds a login"),
    ]:
        with pytest.raises(WolfError, match=said):
            candidate(tools, source, **where)


def test_an_update_shows_its_diff_and_spares_the_owners_edits(tools):
    home, repository, installed = tools.home, tools.home.path / "kiln", tools.home.workspace / "skills/kiln"
    files = {"SKILL.md": skill("kiln", "Heat slowly."), "cones.md": "Cone 6.\n", "old/gone.md": "Old.\n"}
    first = publish(repository, files)
    installing.install(tools.workspace, candidate(tools, repository.as_uri()))
    fill(installed, {"cones.md": "Mine.\n", "notes.md": "My notes.\n"})
    changes = {"SKILL.md": skill("renamed", "Heat fast."), "old/gone.md": None, "run.sh": "rm pots\n"}
    second = publish(repository, changes)

    shown = home.run("wolf-tool", "update", status=3).err
    assert "  | -Heat slowly.\n  | +Heat fast.\n" in shown and "  | +rm pots\n" in shown
    assert "New or changed code: run.sh" in shown and "Your edits are kept: cones.md" in shown
    assert json.loads((installed / "wolf-install.json").read_text())["commit"] == first
    assert "slowly" in home.read("skills/kiln/SKILL.md")

    record = home.run("wolf-tool", "update", "kiln", "--yes").record
    assert (record["status"], record["commit"]) == ("updated", second) and not (installed / "old").exists()
    assert home.read("skills/kiln/*.md") == changes["SKILL.md"] + "Mine.\nMy notes.\n"
    assert "kiln" in load_catalog(tools.workspace).capabilities
    assert home.run("wolf-tool", "update").record["status"] == "unchanged"

    publish(repository, {"run.sh": "true\n"})
    plan = installing.plan_update(tools.workspace, candidate(tools, repository.as_uri(), "kiln"))
    fill(installed, {"run.sh": "Edited while the question waited.\n"})
    with pytest.raises(WolfError, match=r"you edited run\.sh"):
        installing.apply_update(tools.workspace, plan)

    (installed / "linked").symlink_to(home.cwd)
    publish(repository, {"cones.md": "Cone 10.\n", "notes.md": "Theirs.\n", "linked/out.md": "Out.\n"})
    said = home.run("wolf-tool", "update", "--yes", status=1).err
    assert "you edited cones.md, linked/out.md, notes.md, run.sh" in said and not files_in(home.cwd)

    kept = home.run("wolf-tool", "remove", "kiln").record["path"]
    assert not installed.exists() and (home.path / kept / "cones.md").read_text() == "Mine.\n"
    later = [tools.workspace.now() + timedelta(days) for days in (29, 31)]
    assert [clear_old(tools.workspace, moment)["removed_skills"] for moment in later] == [0, 2]


@given(st.lists(st.lists(st.sampled_from(["..", ".", "", "a", "A", ".git", "\0", "b\\", "\udcff"]), max_size=4)))
def test_no_name_in_a_source_leads_out_of_the_skill(names):
    entries = {"/".join(parts): _Entry(0o100644, 1, "") for parts in names}
    files, left_out = Tree(Source("/x"), "", entries, lambda wanted: [b"x"] * len(wanted)).files("")
    assert sorted([*files, *left_out]) == sorted(entries)
    assert all(set(name.split("/")) <= {"a", "A"} for name in files)
    assert len({name.lower() for name in files}) == len(files)
