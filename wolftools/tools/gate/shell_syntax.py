"""A shell line, split once. `ShellLine` takes any line and guesses; `parse` is strict, and says what is certain.

Understood by `parse`: words, quotes, backslashes, `~/`, `*` and `?`; commands joined by `|`, `&&`, `||` and `;`;
and throwing output away. Anything else is `NotUnderstood`.
"""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wolftools.base.text import lazy_regex

MAX_CHARACTERS = 20_000
MAX_MATCHES = 2_000
MAX_DEPTH = 100  # Following a path takes time by the square of its depth.
MAX_WILD_PARTS = 8

# Every character falls in some token. The bodies of here-documents are tokens too, of the kind "document".
_TOKEN = lazy_regex(
    r"""(?P<space>[ \t]+)
      | (?P<discard>(?:[12]?>[ ]?/dev/null|2>&1|1?>&2)(?=[ \t|;]|&&|\Z))
      | (?P<operator>&&|\|\||\|(?!&)|;)
      | (?P<comment>\#[^\n]*)
      | (?P<opener><<-?[ ]*['"\\]?(?P<delimiter>\w{1,40})['"]?)
      | (?P<other>\\\n|\d?[<>]&[\d-]|<+)
      | (?P<redirection>[\d&]?>[>|&]?)
      | (?P<boundary>\$\(|[&|()`\n])
      | (?P<word>(?>(?:
            "\$\(cat[ ]<<-?[ ]*['"\\]?(?P<end>\w{1,40})['"]?[ ]*\n(?>(?:(?!\t*(?P=end)\n)[^\n]*\n)*)\t*(?P=end)\s*\)"
          | '[^']*+' | "(?>(?:[^"\\]++|\\.)*)" | \\. | \$(?!\() | [^ \t\n;&|()`<>$]
        )+))""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = lazy_regex(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
_BEFORE_THE_PROGRAM = lazy_regex(
    r"\w+=.*|[!{]|if|then|elif|else|do|while|until|time|env|nice|nohup|exec|timeout|xargs|-.*|[\d.]+[smh]?", re.DOTALL
)
_PIECE = lazy_regex(
    r"""'(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\$`]|\\[^\n]|\$(?=[" ]))*)"
      | \\(?P<escaped>[^\n])
      | (?P<wild>[*?])
      | (?P<plain>@\{\w+\}|[\w@%+=:,./^!~\#-]|[^\x00-\x9f])""",
    re.VERBOSE,
)
# The two ways in which models give a long message. With its delimiter quoted, such a document is plain text.
_DOCUMENT = r"""<<[ ]?(?P<quote>['"])(?P<end>\w{1,40})(?P=quote)[ ]*\n(?P<text>(?:(?!(?P=end))[^\n]*\n)*)(?P=end)"""
_DOCUMENT_AS_WORD = lazy_regex(rf'"\$\(cat {_DOCUMENT}\n[ \t]*\)"')
_DOCUMENT_AS_INPUT = lazy_regex(rf"{_DOCUMENT}\Z")
_WORD_END = lazy_regex(r"[ \t|;]|&&|\Z")
_CONSTRUCTS = {
    **dict.fromkeys("$`", "a variable or a substitution"),
    **dict.fromkeys("<>", "a redirection"),
    **dict.fromkeys("()", "a subshell"),
    **dict.fromkeys("\"'", "a substitution in quotes, or an open quote"),
    "&": "a background job",
    "\n": "several lines",
}


class NotUnderstood(Exception):
    """The gate cannot tell what this would do. The message says why."""


class Token(NamedTuple):
    kind: str
    text: str  # As it was written.
    start: int

    @property
    def value(self) -> str:
        """A word without its quotes."""
        return _QUOTED.sub(lambda quoted: "".join(quoted.groups("")), self.text)


class SimpleCommand(NamedTuple):
    """A guess at one command of a line."""

    words: list[str]  # From its program on.
    redirected: list[str]  # The files that its output is sent to.
    tokens: list[Token]


class ShellLine:
    """For guessing at what a line does. No guess may make a command count as harmless."""

    def __init__(self, text: str) -> None:
        self.text = text.strip(" \t\n")
        self.tokens = list(_tokens(self.text))

    @cached_property
    def commands(self) -> list[SimpleCommand]:
        commands, is_target = [SimpleCommand([], [], [])], False
        for token in self.tokens:
            words, redirected, tokens = commands[-1]
            tokens.append(token)
            if token.kind in ("operator", "boundary"):
                commands.append(SimpleCommand([], [], []))
            elif token.kind == "word" and is_target and words[:1] != ["[["]:
                redirected.append(token.value)
            elif token.kind == "word" and (words or not _BEFORE_THE_PROGRAM.fullmatch(token.value)):
                words.append(token.value)
            if token.kind != "space":
                is_target = token.kind == "redirection"
        return commands

    @cached_property
    def names(self) -> list[str]:
        return names_in(self.tokens)

    @cached_property
    def long_names(self) -> list[str]:
        return long_names_in(self.tokens)


def names_in(tokens: Iterable[Token]) -> list[str]:
    """All that could be a plain name, even within quotes or a document, which may hold a script."""
    texts = (unquoted(text).replace("${HOME}", "~").replace("$HOME", "~") for text in _texts(tokens))
    return list(dict.fromkeys(name for text in texts for name in re.findall(r"[^\s;&|<>()=@,`]+", text)))


def long_names_in(tokens: list[Token]) -> list[str]:
    """All that could be a name with a space, an @ or the like in it. Whole words come first."""
    names = [token.value for token in tokens if token.kind == "word"]
    for text in _texts(tokens):
        names += re.split(r"""['"=]""", text) + re.split(r"""[\s;&|<>()='"`]""", text)
    return list(dict.fromkeys(filter(None, names)))


def unquoted(text: str) -> str:
    return re.sub(r"""['"\\]""", "", text)


def _texts(tokens: Iterable[Token]) -> Iterator[str]:
    return (token.text for token in tokens if token.kind in ("word", "document", "comment", "opener"))


def _tokens(line: str) -> Iterator[Token]:
    position, delimiters = 0, []
    while match := _TOKEN.match(line, position):
        yield Token(str(match.lastgroup), match[0], position)
        position = match.end()
        if match["delimiter"]:
            delimiters.append(match["delimiter"])
        while match[0] == "\n" and delimiters:
            closing = re.compile(rf"^\t*{delimiters.pop(0)}$", re.MULTILINE).search(line, position)
            end = closing.end() if closing else len(line)
            yield Token("document", line[position:end], position)
            position = end


@dataclass(frozen=True)
class Word:
    text: str  # Without its quotes, and with ~ filled in.
    pattern: str | None = None  # For `glob`, if the shell would expand it.

    def matches(self, cwd: Path) -> list[str]:
        """Every name that it could expand to, and perhaps a few more."""
        if self.pattern is None:
            return []
        # Older shells let `.*` match `..`, which `glob` never does.
        if any(part[:1] == "." and part != ".." and fnmatchcase("..", part) for part in self.pattern.split("/")):
            raise NotUnderstood(f"{self.text} can match the parent folder")
        parts = self.pattern.split("/")
        wild = [number for number, part in enumerate(parts, 1) if "*" in part]
        if len(parts) > MAX_DEPTH or len(wild) > MAX_WILD_PARTS:
            raise NotUnderstood(f"{self.text[:60]} is too deep to check")
        # Level by level, since a pattern that matches nothing in the end can still search the whole disk.
        for length in sorted({*wild, len(parts)}):
            found = list(islice(glob.iglob("/".join(parts[:length]), root_dir=cwd), MAX_MATCHES + 1))
            if len(found) > MAX_MATCHES:
                raise NotUnderstood(f"{self.text[:60]} matches too many files to check")
        if any(name.startswith("-") for name in found):
            raise NotUnderstood(f"{self.text} matches a file named like an option")
        return found


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    source: str  # As it was written.
    after: str  # The operator before it; empty for the first.
    tokens: tuple[Token, ...]


def shallow(path: Path) -> Path:
    if len(path.parts) > MAX_DEPTH:
        raise NotUnderstood("it names a path that is too deep to check")
    return path


def parse(shell_line: ShellLine) -> list[Command]:
    line = shell_line.text
    if len(line) > MAX_CHARACTERS:
        raise NotUnderstood("it is too long to check")
    commands: list[Command] = []
    words: list[Word] = []
    tokens: list[Token] = []
    after, start, position = "", 0, 0
    for token in shell_line.tokens:
        tokens.append(token)
        end = token.start + len(token.text)
        if end <= position:  # It is part of a message.
            continue
        if token.start != position:
            raise NotUnderstood("it is unclear where a word ends")
        if token.kind in ("space", "discard"):
            position = end
        elif token.kind == "operator":
            commands.append(Command(tuple(words), line[start:position].strip(), after, tuple(tokens)))
            words, tokens, after, start, position = [], [], token.text, end, end
        elif [word.text for word in words[:2]] == ["git", "commit"] and (message := _message_at(line, position)):
            words.append(Word(message["text"]))
            position = message.end()
        else:
            word, position = _read_word(line, position)
            words.append(word)
    if position != len(line):
        raise NotUnderstood("it is unclear where a word ends")
    if line[start:].strip() or after != ";":
        commands.append(Command(tuple(words), line[start:].strip(), after, tuple(tokens)))
    if not all(command.words for command in commands):
        raise NotUnderstood("it has an empty command")
    return commands


def _message_at(line: str, position: int) -> re.Match[str] | None:
    if match := _DOCUMENT_AS_INPUT.match(line, position):
        return match
    match = _DOCUMENT_AS_WORD.match(line, position)
    # Bash 3.2 looks for the closing bracket inside the document too.
    is_balanced = match and ")" not in re.sub(r"\([^()'\"`#\\\n]*\)", "", match["text"])
    return match if match and (is_balanced or sys.platform != "darwin") and _WORD_END.match(line, match.end()) else None


def _read_word(line: str, start: int) -> tuple[Word, int]:
    text, pattern, wild, position = "", "", False, start
    if line[start] == "~" and (line.startswith("~/", start) or _WORD_END.match(line, start + 1)):
        text, position = os.path.expanduser("~"), start + 1
        pattern = glob.escape(text)
    while not _WORD_END.match(line, position):
        piece = _PIECE.match(line, position)
        if not piece or (piece["plain"] and _means_more(line, start, position)):
            raise NotUnderstood(f"it uses {_CONSTRUCTS.get(line[position], repr(line[position]))}")
        value = piece[piece.lastgroup or 0]
        if piece["double"]:
            value = re.sub(r'\\([$`"\\])', r"\1", value)
        # `?` is one byte in some locales and one character in others, so it is taken for `*`.
        pattern += "*" if piece["wild"] else glob.escape(value)
        text, wild, position = text + value, wild or bool(piece["wild"]), piece.end()
    if position == start:
        raise NotUnderstood(f"it uses {line[start : start + 2]!r}")
    return Word(text, pattern if wild else None), position


def _means_more(line: str, start: int, position: int) -> bool:
    """`#` can open a comment, and `~` can name a home folder."""
    if line[position] == "~":
        return position == start or line[position - 1] in "=:"
    return line[position] == "#" and position == start
