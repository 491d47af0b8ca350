"""Imported and nested instructions reach the model, and only the owner can write them."""

import random

import pytest
from support.model_server import Reply, call
from support.projects import needs_bubblewrap
from support.records import everything, said

from wolftools.context.nested import nested_instructions
from wolftools.workspace.instructions import imports_of


def test_imports_join_the_prompt_unless_they_are_code_secret_or_elsewhere(project):
    project.write("CLAUDE.md", "See @docs/rules.md, `@quoted.md`, @../elsewhere.md, @link.md and bob@mail.md.\n")
    project.write("docs/rules.md", "\ufeffGlaze twice.\r\n@more.md\r\n@rules.md\r\n")
    project.write("docs/more.md", "Fire slowly.\n")
    for name in ("quoted.md", "../elsewhere.md", "mail.md", ".env"):
        project.write(name, "UNWANTED\n")
    (project.root / "link.md").symlink_to(".env")
    done = project.home.run("wolf-context", "hello")
    assert done.record["system"].count("Glaze twice.") == 1 and "Fire slowly." in done.record["system"]
    assert "UNWANTED" not in done.out and "elsewhere.md is left out" in done.err


def test_any_text_gives_just_the_imports_that_stand_in_its_prose(tmp_path):
    rng = random.Random(4)
    noise = ["`@no.md`", "\n```\n@no.md\n```\n", "a@no.md", "@alice", "@no.json", "<!-- @no.md -->", "é", "@no.md.bak"]
    for _ in range(200):
        words = rng.choices([*noise, "@yes.md", "(@yes.md)", "@./yes.md."], k=4)
        (tmp_path / "AGENTS.md").write_text(" ".join(words))
        assert imports_of(tmp_path / "AGENTS.md") == ([] if set(words) <= set(noise) else [tmp_path / "yes.md"])


@needs_bubblewrap
def test_an_import_is_guarded_even_before_it_exists(project):
    project.write("web/AGENTS.md", "@docs/rules.md @later.md\n")
    rules = project.write("web/docs/rules.md", "Glaze twice.\n")
    for path in ("web/docs/rules.md", "web/later.md"):
        assert project.call("file_write", {"path": path, "content": "changed"}).pending
    project.script("cd web; echo changed >docs/rules.md; mv docs old; echo changed >later.md; echo fine >docs/other.md")
    assert rules.read_text() == "Glaze twice.\n" and not (project.root / "web/later.md").exists()
    assert (project.root / "web/docs/other.md").exists()


@pytest.mark.parametrize(
    "command", ['cat "web/a b.js"', r"wc -l web/a\ b.js", "cat 'web/[id].js'", "cat ~/project/web/x"]
)
def test_a_nested_file_is_found_however_a_command_spells_the_path(project, command):
    for name in ("AGENTS.md", "a b.js", "[id].js", "x"):
        project.write(f"web/{name}", "Use tabs.\n")
    made = {"name": "shell_exec", "arguments": {"command": command}}
    assert "Use tabs." in nested_instructions(project.tools.workspace, project.root, made, [], 1000)


def test_a_nested_file_follows_the_first_result_under_it_and_the_prefix_holds(project, server):
    project.home.configure(model="lab/test", providers={"lab": server.provider("openai")})
    project.write("AGENTS.md", "Root rule.\n")
    project.write("web/AGENTS.md", "Use tabs. @style.md\n")
    project.write("web/style.md", "No semicolons.\n")
    project.write("node_modules/pot/AGENTS.md", "UNWANTED\n")
    paths = ["top.js", "node_modules/pot/a.js", "web/src/a.js", "web/b.js"]
    for path in paths:
        project.write(path, "code\n")
    server.script(*(Reply(calls=[call("file_read", path=path)]) for path in paths), "done")
    project.home.run("wolf", "look")
    first, last = server.requests[0], server.requests[-1]
    assert ["Use tabs." in text and "No semi" in text for text in said(last, "tool")] == [False, False, True, False]
    assert everything(last).count("Root rule.") == 1 and "UNWANTED" not in everything(last)
    assert last["messages"][: len(first["messages"])] == first["messages"]
