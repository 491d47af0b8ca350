"""Matching the patterns of SKILL.md files in bounded time, however they are written.

Only a signal can interrupt a regular expression, and only in a main thread, so risky searches run in a child: this
file, as a script.
"""

import json
import re
import signal
import subprocess
import sys

SHORT_CHARACTERS = 500
CPU_SECONDS = 0.5  # For each pattern.

_FOR_ONE_TOOL = re.compile(r"\^(\w+ )(?![*?{])")


def search_each(patterns: list[str], subjects: list[str], *, distrust: bool = False) -> list[bool | None]:
    """Whether each pattern is found in any subject; None where that took too long to tell."""
    subjects = list(dict.fromkeys(subjects))
    pairs = ((pattern, subject) for pattern in patterns for subject in subjects)
    is_quick = sum(map(len, subjects)) <= SHORT_CHARACTERS and not distrust
    if is_quick or all(_is_for_another_tool(*pair) for pair in pairs):
        return [_search(pattern, subjects) for pattern in patterns]
    asked = json.dumps([patterns, subjects]).encode()
    done = subprocess.run([sys.executable, "-I", "-S", __file__], input=asked, capture_output=True, check=False)
    return [None] * len(patterns) if done.returncode else list(json.loads(done.stdout))


def _is_for_another_tool(pattern: str, subject: str) -> bool:
    """Saves starting a child. An alternative outside any group would escape the anchor."""
    start = _FOR_ONE_TOOL.match(pattern)
    if not start or subject[: len(start[1])].lower() == start[1].lower():
        return False
    rest, replaced = re.sub(r"\\.|\[(?:\\.|[^]\\])*\]", "", pattern), 1
    while replaced:
        rest, replaced = re.subn(r"\([^()]*\)", "", rest)
    return "|" not in rest


def _search(pattern: str, subjects: list[str]) -> bool:
    return any(re.search(pattern, subject, re.IGNORECASE) for subject in subjects)


def _search_in_time(pattern: str, subjects: list[str]) -> bool | None:
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        found = _search(pattern, subjects)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except KeyboardInterrupt:
        return None
    return found


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    _patterns, _subjects = json.load(sys.stdin)
    json.dump([_search_in_time(pattern, _subjects) for pattern in _patterns], sys.stdout)
