"""Matching a program's arguments against the options that are known to be harmless."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wolftools.capabilities.shell.syntax import NotUnderstood, Word

DIGITS = "0123456789"


@dataclass(frozen=True)
class Program:
    """What is not listed is not harmless."""

    switches: str = ""  # Letters that stand alone.
    valued: str = ""  # Letters that take a value.
    long: str = ""  # Long options; one ending in = may have its value in the next word.
    reads: Literal["nothing", "names", "content"] = "nothing"  # Of the files that it is given.
    most_operands: int | None = None  # One more would be written to, or would set something.
    script: str | None = None  # The first operand is no file, and must match this.
    script_options: tuple[str, ...] = ()  # With one of these, every operand is a file.


@dataclass
class Arguments:
    options: set[str] = field(default_factory=set)
    values: list[Word] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)


@dataclass(frozen=True)
class Read:
    """One file or folder that a harmless command looks at."""

    word: Word
    content: bool = True  # Rather than only names and sizes.
    recursive: bool = False
    follow_links: bool = False


def sort_arguments(name: str, program: Program, words: Sequence[Word]) -> Arguments:
    """Split the words into options, their values and operands, less any script."""
    found, waiting = Arguments(), list(words)
    from_first_operand = 0  # BSD programs take even options for operands from there on.
    while waiting:
        word = waiting.pop(0)
        if word.text == "--":
            found.operands += waiting
            from_first_operand = from_first_operand or len(waiting)
            break
        if word.text == "-" or not word.text.startswith("-"):
            found.operands.append(word)
            from_first_operand = from_first_operand or len(waiting) + 1
        elif _read_option(name, program, word, found) and waiting:
            value = waiting.pop(0)
            if value.pattern or re.match(r"-\D", value.text):
                raise NotUnderstood(f"{value.text} is an unclear value for {name} {word.text}")
            found.values.append(value)
    if program.most_operands is not None and (
        from_first_operand > program.most_operands or any(word.pattern for word in found.operands)
    ):
        raise NotUnderstood(f"{name} can change things when given these arguments")
    if program.script and found.operands and not found.options.intersection(program.script_options):
        script = found.operands.pop(0)
        if script.pattern or not re.fullmatch(program.script, script.text, re.DOTALL):
            raise NotUnderstood(f"{name} {script.text[:60]} is not known to be harmless")
    return found


def _read_option(name: str, program: Program, word: Word, found: Arguments) -> bool:
    """Note one option or cluster, and say whether the next word is its value."""
    unknown = NotUnderstood(f"{name} {word.text[:60]} is not known to be harmless")
    if word.pattern and "=" not in word.text.partition("*")[0].partition("?")[0]:
        raise unknown
    if word.text.startswith("--"):
        option, equals, _ = word.text[2:].partition("=")
        known = program.long.split()
        if option not in known and f"{option}=" not in known:
            raise unknown
        if word.pattern:
            found.values.append(word)
        found.options.add(f"--{option}")
        return f"{option}=" in known and not equals
    for position, letter in enumerate(word.text[1:], 2):
        if word.pattern or letter not in program.switches + program.valued:
            raise unknown
        found.options.add(f"-{letter}")
        if letter in program.valued:
            return position == len(word.text)
    return False
