"""Standard error while the screen is in use: the library's warnings, and the bars of its downloads."""

import io
import re

from wolftools.chat.painter import styled
from wolftools.chat.screen import Screen


class Notices(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._unfinished = ""

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        *lines, rest = (self._unfinished + re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)).split("\n")
        self._unfinished = self._screen.progress = rest.rpartition("\r")[2]
        for line in lines:
            if last := line.rstrip().rpartition("\r")[2]:
                self._screen.print(styled(last.removeprefix("wolf: "), "warning"))
        return len(text)
