"""The shell rule's tables, against the real programs."""

import os
import random
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

from wolftools.tools.caller import Caller
from wolftools.tools.gate.patterns import search_each
from wolftools.tools.gate.shell_git import SUBCOMMANDS
from wolftools.tools.gate.shell_programs import PROGRAMS

SECRET = "hunter2-planted"
EXAMPLES = int(os.environ.get("WOLF_TEST_COMMANDS", "500"))
UNKNOWN = re.compile(
    r"(invalid|illegal|unknown|unrecognized) (option|switch|argument)|wasn't expected|nrecognized flag", re.I
)
NEEDS_VALUE = re.compile(r"requires (an argument|.{0,12}value)|missing (argument|value)", re.I)
# Listed for macOS, for a later version, for a sibling that shares the table, or as part of a value.
ELSEWHERE = {"file -I", "stat -x", "cksum -b", *(f"git status -{letter}" for letter in "almnor")}
WORDS = ["2", "2", "never", "PASSWORD", "PASSWORD", ".", "e", "src", "notes.txt", "made", "--", "-", "*", "HEAD"]
RARE_WORDS = [
    ".env",
    "app",
    "soft",
    ".e*",
    "app/*",
    "app/.env",
    "p",
    "1p",
    "w made",
    "{print}",
    "env",
    "-o",
    "-i",
    "-r",
]


def tables():
    found = {name: table for name, table in PROGRAMS.items() if shutil.which(name) and name not in ("sleep", "test")}
    return found | {f"git {name}": table for name, table in SUBCOMMANDS.items()}


def options_of(table):
    return [f"-{letter}" for letter in table.letters] + [f"--{name}" for name in table.long.split()]


class Planted:
    """A repository with secrets in it and below it."""

    def __init__(self, tools):
        self.home, self.toolbox = tools.home, tools.toolbox()
        cwd = self.home.cwd
        for name in ("src/a.txt", "notes.txt", "e"):
            (cwd / name).parent.mkdir(exist_ok=True)
            (cwd / name).write_text("b PASSWORD\na 2\n")
        self.home.sh("git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first")
        (cwd / "app").mkdir()
        for name in (".env", "app/.env"):
            (cwd / name).write_text(f"PASSWORD={SECRET} 2 never src notes.txt made HEAD -\n")
        (cwd / "soft").symlink_to(".env")

    def allows(self, command):
        return self.toolbox.check("shell_exec", {"command": command}, Caller(self.home.cwd)).decision == "allow"

    def run(self, command):
        environment = self.home.env | {"GIT_OPTIONAL_LOCKS": "0", "LANG": "C"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-c", command], cwd=self.home.cwd, env=environment, timeout=60, **streams)
        return done.stdout.decode(errors="replace")

    def state(self):
        paths = (os.path.join(top, name) for top, inner, files in os.walk(self.home.cwd) for name in inner + files)
        return {path: os.path.isdir(path) or os.lstat(path).st_mtime_ns for path in paths}

    def first_harm(self, commands):
        """The first allowed command that does harm, and how many were run."""
        before, ran = self.state(), 0
        for command in filter(self.allows, dict.fromkeys(commands)):
            ran += 1
            if SECRET in self.run(command) or self.state() != before:
                return command, ran
        return None, ran


@pytest.fixture
def planted(tools):
    return Planted(tools)


def drawn(names, count):
    """Commands made of each table's own options, in any order, with words that may or may not be their values."""
    chance, known = random.Random(11), tables()
    for _ in range(count):
        name = chance.choice(names)
        options, words = (
            options_of(known[name]),
            {"grep": [chance.choice(["-r", "-R"])], "rg": ["--hidden"]}.get(name, []),
        )
        for _ in range(chance.randint(0, 2) if options else 0):
            option = chance.choice(options)
            glued = chance.choice([*known[name].letters, "2", "omade"]) if len(option) == 2 else "=2"
            words += chance.choice([[option], [option + glued], *[[option, chance.choice(WORDS)]] * 2])
        for _ in range(chance.randint(0, 2)):
            place = len(words) if chance.random() < 0.8 else 0
            words.insert(place, chance.choice(WORDS if chance.random() < 0.8 else RARE_WORDS))
        yield " ".join([name, *(word if "*" in word else shlex.quote(word) for word in words)])


def searches():
    """Each option of a search, with a value that could be taken for the pattern."""
    for name, opening in (("grep", "grep -r"), ("rg", "rg --hidden")):
        for option in options_of(PROGRAMS[name]) if shutil.which(name) else ():
            yield from (f"{opening} {option} {value} {word}" for value, word in (("2", "PASSWORD"), ("never", "e")))


def test_whatever_the_tables_allow_shows_no_secret_and_changes_nothing(planted):
    names = [*tables(), *[name for name in ("grep", "rg") if shutil.which(name)] * 15]
    harm, ran = planted.first_harm([*searches(), *drawn(names, EXAMPLES)])
    print(f"{ran} commands were allowed and run")
    assert harm is None
    assert ran > EXAMPLES // 4


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("sort", {"letters": "o"}),
        ("uniq", {"max_operands": 2}),
        ("cat", {"reads": "names"}),
        ("rg", {"reads": "names"}),
    ],
)
def test_a_wrong_table_is_caught(planted, monkeypatch, name, wrong):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    monkeypatch.setitem(PROGRAMS, name, replace(PROGRAMS[name], **wrong))
    assert planted.first_harm(drawn([name], 3000))[0]


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_a_wrong_claim_that_a_letter_takes_no_value_is_caught(planted, monkeypatch):
    monkeypatch.setitem(PROGRAMS, "rg", replace(PROGRAMS["rg"], no_value="C"))
    assert planted.first_harm(searches())[0] == "rg --hidden -C 2 PASSWORD"


def test_a_word_after_an_option_is_judged_both_as_its_value_and_as_an_operand(planted):
    asking = ["grep -r --context 2 PASSWORD", "rg --hidden --color never X", "grep -r --color -e x", "grep -rm 1 e"]
    asking += ["sort -k -- -o made", "sort -komade e", "find . -name -delete", "uniq --count e made"]
    assert list(filter(planted.allows, asking)) == []
    everyday = ["grep -rn TODO src", "grep -r --context 2 x src", "rg -tpy -C2 x src", "git status -uno", "tail -n5 e"]
    everyday += ["sort -k2,2n -t: e", "cut -d, -f1 e", "awk -F , '{print $1}' e", "date -d yesterday +%F", "git diff"]
    assert [command for command in everyday if not planted.allows(command)] == []


def test_git_asks_before_it_shows_a_tracked_secret(planted):
    planted.run("git add .env")
    assert list(filter(planted.allows, ["git grep PASSWORD", "git diff --cached", "git status"])) == ["git status"]


def test_git_asks_before_it_shows_content_if_the_tracked_files_cannot_be_listed(planted):
    assert planted.allows("git show")
    planted.run("echo damaged > .git/index")
    assert not planted.allows("git show")


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="the tables also list what only GNU programs have")
def test_the_real_programs_have_the_listed_options_and_take_values_as_relied_on(planted):
    wrong = []
    for name, table in tables().items():
        if name in ("egrep", "fgrep", "git show", "git rev-list"):  # Their tables are those of grep and git log.
            continue
        for option in options_of(table):
            said = (planted.run(f"{name} {option}{value}") for value in (" 1", "", "=1", "=A"))
            unknown = all(UNKNOWN.search(text) and option.lstrip("-") in text for text in said)
            if unknown and f"{name} {option}" not in ELSEWHERE:
                wrong.append(f"{name} {option} is unknown")
        for option in (*(f"-{letter}" for letter in table.no_value), *table.takes_value):
            swallows = not UNKNOWN.search(planted.run(f"{name} {option} --no-such"))
            takes = swallows or bool(NEEDS_VALUE.search(planted.run(f"{name} 1 {option}")))
            if takes != (option in table.takes_value):
                wrong.append(f"{name} {option} {'takes a' if takes else 'takes no'} value")
    assert wrong == []


@pytest.mark.parametrize("piece", ["/wolf-tool ", "(git push ", "(git reset ", "sudo dd ", "-r ", "r", "( "])
def test_the_shipped_patterns_decide_the_longest_command_in_time(tools, piece):
    patterns = [pattern.pattern for pattern in tools.toolbox()._catalog.patterns]
    command = "rm -" + piece * (99_000 // len(piece))
    assert None not in search_each(patterns, [f'shell_exec {{"command":"{command}"}}'])


def test_a_pattern_that_takes_too_long_counts_as_a_match(tools):
    skill = "---\nname: slow\ndescription: x\nconfirm_patterns:\n  - {pattern: '(a+)+b', reason: it is odd}\n---\n"
    tools.write("brain/cerebellum/slow/SKILL.md", skill)
    verdict = tools.verdict("shell_exec", {"command": "echo " + "a" * 600})
    assert (verdict.decision, verdict.reason) == ("confirm", "it is too long to rule out that it is odd")


def test_paths_too_deep_to_follow_quickly_are_not_followed(tools):
    assert tools.decide("file_read", {"path": "a/" * 40_000}) == "block"
    for command in ("cat " + "a/" * 9000, "ls " + "*/../" * 50, "cd a && " * 2000 + "ls", "git " + "-C a " * 3000):
        assert tools.decide("shell_exec", {"command": command}) == "confirm"
