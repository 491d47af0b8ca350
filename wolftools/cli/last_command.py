"""What "why did that fail?" brings with it, in a shell that has loaded `wolf --shell`."""

import os
import re

from msgspec.structs import replace

from wolftools.base.text import lazy_regex
from wolftools.records.stages import Request
from wolftools.workspace.secrets import MASK, SHORTEST_SECRET, names_a_key

OUTPUT_LINES = 200
SEARCHED_LINES = 2000
OPENING_CHARACTERS = 30  # Of a command: about what fits beside a prompt, if the shell has broken the line itself.

_COMMAND = r"(?:(?:the|my|that|this) (?:last |previous )?command(?: above)?|(?:the|my|that) last one)"
_THAT = rf"(?:that|this|it|{_COMMAND})(?: just)?"
_ERROR = r"(?:that|this|the|the last|my last) (?:error|failure)(?: message| above)?"
_FAIL = r"(?:fail(?:ed|ing|s)?|break|broken?|crash(?:ed|ing)?|error(?:ed)?(?: out)?|go wrong|not (?:work(?:ing)?|run))"
_OPENING = r"(?:(?:so|ok|okay|hey|hm+|wait|ugh|please|can you|could you|tell me|explain|any idea|do you know),? )*"
_WHEN = r"(?: (?:there|here|again|now|just now|this time|please))*"
# The whole of the first clause must fit: "why did that fail to convince them?" is about something else.
_QUESTION = lazy_regex(
    rf"{_OPENING}(?P<question>(?:why|how come)(?:'d|'s| did| does| is| has)? {_THAT} {_FAIL}"
    rf"|why (?:did|does|is|wo)n'?t {_THAT} (?:work(?:ing)?|run)"
    rf"|what(?: just)?(?: went| is|'s| was) wrong(?: with {_THAT})?|what (?:just )?(?:failed|broke)|what just happened"
    rf"|what (?:made|caused) (?:{_THAT} (?:to )?fail|{_ERROR})|what does {_ERROR} mean|what(?: is|'s| was) {_ERROR}"
    rf"|(?:explain|(?:how (?:do|can) i )?fix) (?:{_ERROR}|{_COMMAND})){_WHEN}(?P<rest> ?(?:$|[?.,;:!-].*)| and .*)"
)
# Words that name no other subject, as in "and how do I fix it?".
_FOLLOW_UP = lazy_regex(
    r"(?:\W|\b(?:a|an|and|any|be|brief|briefly|can|could|do|explain|fix|for|give|help|how|i|ideas?|in|instead|it|keep"
    r"|line|me|next|now|one|please|right|run|sentence|short|should|show|suggest|tell|thanks|that|the|think|this|to|try"
    r"|we|what|why|you|command)\b)*"
)
# "Why did it fail?" and "what's wrong?" may carry on a conversation instead.
_POINTS_AT_COMMAND = lazy_regex(r"\b(?:that|command)\b")
_VALUE = r"""(?P<value>"[^"]*"|'[^']*'|[^\s"'&;|]+)"""
_NAMED_VALUES = (
    lazy_regex(rf"""(?<![\w-])(?=(?P<name>[\w-]{{1,60}})["']?(?:=| = |: ?)(?:(?:Bearer|Basic|[Tt]oken) )?{_VALUE})"""),
    lazy_regex(rf"(?<!\S)(?=(?:--|-[lg]?x |set (?:\S+:)?)(?P<name>[\w-]{{1,60}}) +(?!-){_VALUE})"),
)
_OTHER_KEYS = (
    lazy_regex(rf"(?i)\b(?:bearer |pass:){_VALUE}"),
    lazy_regex(r"""(?i)\bcookie: ?(?P<value>[^"'\n]+)"""),
    lazy_regex(r"://[^/:@\s]*:(?P<value>[^/\s]+)@"),
    lazy_regex(rf"\b(?:echo|printf)(?: -n| '?%s'?)? {_VALUE} ?\|.*(?:-stdin|--with-token|sudo -S)\b"),
    lazy_regex(rf"""\bcurl\b.*? (?:-u ?|--user[ =])["']?[^\s:]*:{_VALUE}"""),
    lazy_regex(rf"\b(?:(?:mysql\w*|mariadb)\b.*? -p|(?:sshpass|login)\b.*? -p ?|redis-cli\b.*? -a ){_VALUE}"),
    lazy_regex(r"\b(?P<value>(?:sk|gh[opsu]|github_pat|glpat|xox[abp]|hf)[-_][\w-]{16,}|AKIA[A-Z0-9]{16})"),
)


def with_last_command(request: Request, noted: str) -> Request:
    """`noted` is the exit status, a space and the command line. With an attachment, "that" means the attachment."""
    status, _, command = os.fsencode(noted).decode(errors="replace").partition(" ")
    is_hidden = not command[:1].strip()  # A leading space is how people keep a line out of the history.
    if is_hidden or request.attachments or request.piped or request.guest:
        return request
    if not asks_about_failure(request.message, has_failed=status != "0"):
        return request
    text = f"$ {command}\n[exit status {status}]"
    if output := output_of(command, _pane()):
        text += f"\n[its output]\n{output}"
    return replace(request, attachments=[{"name": "last command", "text": masked(text), "outside": True}])


def asks_about_failure(message: str, *, has_failed: bool = True) -> bool:
    """In doubt it does not, since a command and its output may be private."""
    sentences = message[:200].lower().replace("’", "'").strip().replace("\n", ". ")
    found = _QUESTION.match(" ".join(sentences.split()))
    if not found:
        return False
    stays_on_subject = bool(_FOLLOW_UP.fullmatch(found["rest"]))
    if _POINTS_AT_COMMAND.search(found["question"]):
        return stays_on_subject or found["rest"].startswith(("? ", ". "))
    return stays_on_subject and has_failed


def masked(text: str) -> str:
    """Less the keys that were typed, which only their place gives away. Any attachment loses the known ones."""
    named = (found for pattern in _NAMED_VALUES for found in pattern.finditer(text))
    keys = [found for found in named if names_a_key(found["name"].replace("-", "_"))]
    keys += [found for pattern in _OTHER_KEYS for found in pattern.finditer(text)]
    hidden = {index for found in keys for index in range(*found.span("value"))}
    text = re.sub("\0+", MASK, "".join("\0" if index in hidden else letter for index, letter in enumerate(text)))
    for value in sorted({found["value"].strip("\"'") for found in keys}, key=len, reverse=True):
        if len(value) >= SHORTEST_SECRET:  # The output may repeat it.
            text = text.replace(value, MASK)
    return text


def output_of(command: str, pane: list[str]) -> str:
    """What follows the command's own line. If that is gone from the pane, so is all that came before it."""
    first_line = command.partition("\n")[0].rstrip()
    after_prompt = re.compile(rf"[^:\s]\s+{re.escape(first_line)}(?:$|\s\s)")  # Not as in "command not found: NAME".
    starts = [index for index, line in enumerate(pane) if after_prompt.search(line)]
    starts = starts or [index for index, line in enumerate(pane) if first_line[:OPENING_CHARACTERS] in line]
    lines = pane[starts[-1] + 1 :] if starts else pane
    # The question's own line ends it, unless that is the command's line too.
    questions = [index for index, line in enumerate(lines) if _is_question(line)]
    lines = lines[: questions[0]] if questions else lines
    cut = [f"[{len(lines) - OUTPUT_LINES} earlier lines are left out]"] if len(lines) > OUTPUT_LINES else []
    return "\n".join(cut + lines[-OUTPUT_LINES:]).strip("\n")


def _is_question(line: str) -> bool:
    words = line.partition("wolf ")[2].replace("\\", "").replace('"', "").strip("'").split()
    return any(asks_about_failure(" ".join(words[start:]).lstrip("'")) for start in range(min(len(words), 8)))


def _pane() -> list[str]:
    """The lines of this tmux pane, with those that it wrapped joined again. Empty outside tmux."""
    import subprocess  # A plain turn starts sooner without it.

    if not (os.environ.get("TMUX") and os.environ.get("TMUX_PANE")):
        return []
    argv = ["tmux", "display-message", "-p", "-t", os.environ["TMUX_PANE"], "#{pane_tty}", ";"]
    argv += ["capture-pane", "-p", "-J", "-S", f"-{SEARCHED_LINES}", "-t", os.environ["TMUX_PANE"]]
    try:
        text = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stdout
    except OSError:
        return []
    terminal, *lines = (line.rstrip() for line in text.rstrip().split("\n"))
    # An editor that was started in a pane hands these variables to terminals of its own.
    is_ours = any(os.isatty(descriptor) and os.ttyname(descriptor) == terminal for descriptor in (0, 1, 2))
    return lines if is_ours else []
