"""Each feature on a small input and on a large one, in CPU time, against a plain turn. Name some to run only those.

A feature makes its input, scripts the model, and returns the command to time. That fails unless the work was done.
"""

import json
import re
import sys
import time
from datetime import datetime, timedelta
from statistics import median
from zipfile import ZipFile

import openpyxl
from confined import make_project
from growth import prose
from harness import cpu_and_megabytes, fresh_home, report
from support.mail_servers import calendar, event
from support.model_server import ModelServer, Reply, call

TURN = """wolf --json go | jq -e '.tool_calls | length > 0 and all(.outcome == "success")'"""
EDITOR = """
set -e
coproc wolf-acp
ask() {
    jq -nc "{jsonrpc: \\"2.0\\", id: $1, method: \\"$2\\", params: $3}" >&"${COPROC[1]}"
    while read -r answer <&"${COPROC[0]}"; do [[ $answer == *'"result"'* ]] && return; done
    exit 1
}
ask 1 initialize '{protocolVersion: 1}'
ask 2 session/new '{cwd: env.PWD, mcpServers: []}'
ask 3 session/prompt "$(jq '{sessionId: .result.sessionId, prompt: [{type: "text", text: "go"}]}' <<<"$answer")"
agent=$COPROC_PID
exec {COPROC[1]}>&-
wait $agent
"""
GIT = "git -c user.name=Bench -c user.email=bench@localhost"


def one_call(server, tool, **arguments):
    server.script(Reply(calls=[call(tool, **arguments)]))
    return TURN


def trusted(home, files):
    make_project(home, files)
    home.sh(f"{GIT} commit -qm Start")
    time.sleep(3)  # A checkpoint reads again whatever has only just changed.


def changed_by_a_turn(home, server, files):
    trusted(home, files)
    home.sh(one_call(server, "shell_exec", command="sed -i s/value/worth/ module*/*.py"))


def job_in_a_repository(home, server, files):
    trusted(home, files)
    one_call(server, "file_write", path="made", content="yes")
    return "wolf-job run --in . --until 'test -f made' 'make it'"


def first_confined_write(home, server, files):
    trusted(home, files)
    return one_call(server, "shell_exec", command="echo yes > made")


def diff(home, server, files):
    changed_by_a_turn(home, server, files)
    return "wolf-project diff | grep -c worth"


def undo(home, server, files):
    changed_by_a_turn(home, server, files)
    return "wolf-project undo && git diff --quiet"


def masked_output(home, server, size):
    trusted(home, 20)
    (home.cwd / "log").write_text(prose(size) + "postgres://app:hunter2hunter2@db/app\n")
    return one_call(server, "shell_exec", command="cat log")


def edit(home, server, size):
    trusted(home, 20)
    (home.cwd / "notes.txt").write_bytes((prose(size) + "The end\n").replace("\n", "\r\n").encode("utf-16"))
    return one_call(server, "file_edit", path="notes.txt", old="The end", new="Done")


def background_command(home, server, lines):
    trusted(home, 20)
    started = Reply(calls=[call("shell_exec", command=f"seq {lines}", background=True)])
    server.script(started, wait_for_it)
    return TURN


def wait_for_it(request):
    started = re.search(r"\b[0-9a-f]{8}\b", request["messages"][-1]["content"])
    return Reply(calls=[call("background_wait", id=started[0])])


def hooks(home, server, calls):
    for name in ("before-tool", "after-tool"):
        home.write(f"hooks/{name}", "#!/bin/sh\ncat >/dev/null\n").chmod(0o755)
    (home.cwd / "notes.txt").write_text(prose(5000))
    server.script(*(Reply(calls=[call("file_read", path="notes.txt", endLine=n + 1)]) for n in range(calls)))
    return TURN


def write_todos(home, count):
    lines = (f"- [ ] Chore {number} (due 2030-01-{number % 28 + 1:02})\n" for number in range(count))
    home.write("brain/hippocampus/todo.md", "".join(lines))


def list_todos(home, server, count):
    write_todos(home, count)
    return "wolf-todo list"


def add_todo(home, server, count):
    write_todos(home, count)
    return one_call(server, "todo_add", text="Call the roofer")


def add_event(home, server, count):
    starts = (datetime(2020, 1, 1) + timedelta(hours=7 * number) for number in range(count))
    events = (event("Meeting", f"DTSTART:{start:%Y%m%dT%H%M%S}Z", "DURATION:PT1H") for start in starts)
    home.write("diary.ics", calendar(*events))
    home.configure(calendars=["diary.ics"])
    return one_call(server, "calendar_add", title="Roofer", start="2030-03-10T09:00")


def watch_a_folder(home, server, files):
    make_project(home, files)
    home.configure(timezone="UTC", consolidation={"enabled": False})
    task = json.dumps({"when": "Every (1h)", "text": "Tell me the news", "watch": "."})
    home.run("wolf-tool", "run", "schedule_add", task, "--yes")
    (home.cwd / "module0/file0.py").write_text("changed\n")
    return """wolf-cron tick --now 2090-01-01T09:00 --wait | jq -es 'any(.status == "succeeded")'"""


def install_skills(home, server, count):
    for number in range(count):
        (folder := home.cwd / f"skills/skill-{number}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: skill-{number}\ndescription: Roofs\n---\n{prose(3000)}")
    home.sh(f"git init -q && git add -A && {GIT} commit -qm Start")
    return f"wolf-tool add --yes {home.cwd.as_uri()}"


def forget(home, server, days):
    for day in (datetime(2016, 1, 1) + timedelta(number) for number in range(days)):
        entries = "".join(f"- {hour:02}:00 — The roof leaked on {day:%F}\n" for hour in range(10))
        home.write(f"brain/hippocampus/episodes/{day:%F}.md", f"# {day:%F}\n\n{entries}")
    home.run("wolf-memory", "add", "The safe opens with heron")
    home.run("wolf-ras", "the safe")
    return "wolf-memory forget --yes 'The safe opens with heron'"


def word_file(home, server, paragraphs):
    """Read in five steps."""
    body = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in prose(50 * paragraphs).splitlines())
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with ZipFile(home.cwd / "given.docx", "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')
    server.script(*(Reply(calls=[call("file_read", path="given.docx", endLine=20 * n)]) for n in range(1, 6)))
    return TURN


def spreadsheet(home, server, rows):
    book = openpyxl.Workbook()
    for number in range(rows):
        book.active.append([f"Shed {number}", number, number / 7, datetime(2026, 1, 1), "slate"])
    book.save(home.cwd / "given.xlsx")
    return one_call(server, "file_read", path="given.xlsx")


def web_page(home, server, rows):
    cells = "".join(f"<tr><td><a href='/{n}'>Shed {n}</a></td><td><del>9</del> 6</td></tr>" for n in range(rows))
    (home.cwd / "given.html").write_text(f"<html><body><table>{cells}</table></body></html>")
    return "wolf -f given.html summarise"


def editor(home, server, size):
    """One prompt through wolf-acp. Its reply comes a line at a time."""
    server.script(Reply(prose(size).splitlines(keepends=True)))
    (home.path / "editor.sh").write_text(EDITOR)
    return f"bash {home.path}/editor.sh"


FEATURES = {
    job_in_a_repository: (100, 10_000, "files"),
    first_confined_write: (100, 10_000, "files"),
    diff: (20, 2000, "changed files"),
    undo: (20, 2000, "changed files"),
    masked_output: (5000, 5_000_000, "bytes"),
    edit: (5000, 2_000_000, "characters"),
    background_command: (100, 500_000, "lines"),
    hooks: (1, 100, "calls"),
    list_todos: (50, 5000, "items"),
    add_todo: (50, 5000, "items"),
    add_event: (50, 5000, "events"),
    watch_a_folder: (100, 4000, "files"),
    install_skills: (1, 100, "skills"),
    forget: (30, 3650, "days"),
    word_file: (100, 10_000, "paragraphs"),
    spreadsheet: (100, 10_000, "rows"),
    web_page: (100, 10_000, "rows"),
    editor: (500, 50_000, "characters"),
}


def measure(prepare, size):
    """Its CPU time, that over a plain turn's, and its memory."""
    with fresh_home() as home, ModelServer() as server:
        home.configure(model="lab/test", providers={"lab": server.provider("openai")})
        plain = median(cpu_and_megabytes(home, "wolf -s plain hello")[0] for _ in range(3))
        seconds, peak = cpu_and_megabytes(home, prepare(home, server, size))
    return f"{seconds:5.2f} s, x{seconds / plain:<5.1f} {peak:3.0f} MB"


if __name__ == "__main__":
    for prepare, (small, large, unit) in FEATURES.items():
        if prepare.__name__ in sys.argv[1:] or not sys.argv[1:]:
            figures = f"{measure(prepare, small)}  |  {measure(prepare, large)}"
            report(f"{prepare.__name__}: {small:,} and {large:,} {unit}", figures)
