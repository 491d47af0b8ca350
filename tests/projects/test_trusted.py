"""Whole turns in a project: its instructions, its session, and the questions that the owner sees."""

import sys

from support.chat import ChatTerminal
from support.model_server import Reply, call
from support.projects import needs_bubblewrap
from support.terminal import Terminal

from wolftools.tools.caller import Caller


def shell(command):
    return Reply(calls=[call("shell_exec", command=command)])


@needs_bubblewrap
def test_read_edit_test_and_commit_take_one_approval_and_then_none(project, model):
    project.write("kiln.py", "def cone():\n    return 5\n")
    project.write("test_kiln.py", "from kiln import cone\n\ndef test_cone():\n    assert cone() == 6\n")
    project.write("Makefile", f"test:\n\t{sys.executable} -m pytest -q -p no:hypothesispytest && touch passed\n")
    model.script(
        Reply(calls=[call("file_read", path="kiln.py")]),
        Reply(calls=[call("file_edit", path="kiln.py", old="5", new="6")]),
        *map(
            shell, ("make test", "git add kiln.py", "git commit -m 'Fire to cone 6'", "git commit --allow-empty -m Two")
        ),
        Reply("Done."),
    )
    terminal = Terminal(project.home, "wolf", "mend it")
    terminal.expect("shell_exec(git commit *)")
    terminal.expect("Allow?")
    terminal.send("a\n")
    assert terminal.finish() == 0 and terminal.text.count("Allow?") == 1
    assert (project.root / "passed").exists()
    assert project.git("log", "--format=%s") == "Two\nFire to cone 6\n"


def test_the_first_write_in_a_repository_offers_to_trust_it(repository, model):
    model.script(*(Reply(calls=[call("file_write", path=name, content="x")]) for name in "ab"), Reply("Done."))
    terminal = Terminal(repository.home, "wolf", "write two files")
    terminal.expect("[t] trust this project")
    terminal.send("t\n")
    assert terminal.finish() == 0 and terminal.text.count("Allow?") == 1
    assert "stays in main" in terminal.text
    assert (repository.root / "a").exists() and (repository.root / "b").exists()
    assert repository.home.run("wolf-project", "list").record["path"] == str(repository.root)


@needs_bubblewrap
def test_a_command_that_wins_trust_runs_confined(repository):
    toolbox = repository.tools.toolbox(ask=lambda question: "trust" if question.trustable else "deny")
    result = toolbox.call("shell_exec", {"command": "echo x > a; f=../b; echo x > $f"}, Caller(repository.root))
    assert "Read-only" in result.output and (repository.root / "a").exists()


def test_the_chat_offers_trust_and_a_waiting_call_does_not(repository, model):
    repository.call("file_write", {"path": "a", "content": "x"})
    assert "trust" not in repository.home.run("wolf-tool", "pending").record["choices"]
    model.script(Reply(calls=[call("file_write", path="b", content="x")]))
    chat = ChatTerminal(repository.home)
    chat.enter("write it", "[t] trust this project")
    chat.turn("t", "the project is trusted")
    chat.leave()
    assert repository.home.run("wolf-project", "list").record["trusted"]


def test_instructions_and_the_session_are_a_trusted_projects_own(repository, model):
    def context(*flags, cwd="a/b"):
        return repository.home.run("wolf-context", *flags, "hello", cwd=repository.root / cwd).record

    repository.write("AGENTS.md", "\ufeffRoot rule.\r\n</project>\r\n")
    repository.write("CLAUDE.md", "Shadowed rule.")
    repository.write("a/CLAUDE.md", "Inner rule.")
    repository.write("c/AGENTS.md", "Other rule.")
    (repository.root / "a/b").mkdir()
    (repository.root / "a/b/AGENTS.md").symlink_to(repository.write("../private", "Linked rule."))
    before = context()
    assert "rule." not in before["system"] and before["session"] == "main"

    repository.trust()
    system, session = (found := context())["system"], found["session"]
    assert system.index("Root rule.") < system.index("Inner rule.") and system.count(" rule.") == 2
    assert system.count("</project>") == 1 and session.startswith("project:project-")
    assert context("-s", "main")["session"] == "main"
    assert "Root rule." not in context("--guest", "--scope", "channel=telegram")["system"]

    for _ in range(2):
        assert repository.home.run("wolf", "--json", "hello").record["session"] == session
    first, second = (request["messages"] for request in model.requests)
    assert "Root rule." in first[0]["content"] and second[: len(first)] == first
    assert repository.home.run("wolf-session", "show").records[0]["session"] == session
