"""Completing commands, macros, their arguments and paths."""

import re
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from wolftools.chat.commands import COMMANDS, offered
from wolftools.chat.painter import flat
from wolftools.chat.state import Chat
from wolftools.workspace.errors import WolfError


class ChatCompleter(Completer):
    """Names appear as they are typed. What takes a look at the disk or the daemon waits for Tab."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        names = [each for each in offered(self._chat) if typed.startswith("/") and each[0].startswith(typed.lower())]
        for name, hint, summary in names:
            yield Completion(name, -len(typed), flat(f"{name} {hint}").plain, flat(summary).plain)
        if complete_event.completion_requested and not names:
            with suppress(WolfError, OSError):
                yield from self._arguments(typed, complete_event)

    def _arguments(self, typed: str, event: CompleteEvent) -> Iterator[Completion]:
        name, space, argument = typed.partition(" ")
        if space and (command := COMMANDS.get(name.lower())) and command.choices:
            choices = command.choices(self._chat)
            yield from (Completion(each, -len(argument)) for each in choices if each.startswith(argument))
        elif word := re.split(r"\s", typed)[-1]:
            paths = PathCompleter(expanduser=True).get_completions(Document(word), event)
            yield from (
                Completion(path.text + "/" * path.display_text.endswith("/"), 0, path.display) for path in paths
            )
