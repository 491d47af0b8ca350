"""A message of a mailbox: who sent it and when, its text, and its files."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import getaddresses, parsedate_to_datetime
from functools import cached_property
from html import unescape

from wolftools.base.documents.mime import (
    SHOWN_HEADERS,
    Attachment,
    decoded_words,
    header_of,
    joined_text,
    parse_message,
    part_text,
    parts_of,
)
from wolftools.base.limits import MEGABYTE, YEARS

MAIL_BYTES = 64 * MEGABYTE

_MARKUP = re.compile(r"<style[^<]*|<[^<>]*>", re.IGNORECASE)


class Mail:
    """A whole message, or only its start."""

    def __init__(self, data: bytes) -> None:
        self._message = parse_message(data)

    def header(self, name: str) -> str:
        """Decoded, and on one line."""
        return header_of(self._message, name)

    def ids(self, name: str) -> list[str]:
        """The message ids in a header, less any that could not be written into another."""
        return re.findall(r"<[!-;=?-~]{1,900}>", self._message.get(name, ""))

    @property
    def address(self) -> str:
        """Whom the message claims to be from. Read before decoding, as a name may look like an address."""
        with suppress(RecursionError):
            return next((address for _, address in getaddresses([self._message.get("From", "")]) if "@" in address), "")
        return ""

    @property
    def is_from_a_list(self) -> bool:
        """A mailing list, or a newsletter."""
        is_bulk = self.header("Precedence").lower() in ("list", "bulk")
        return is_bulk or bool(self.header("List-Id") or self.header("List-Unsubscribe"))

    @property
    def date(self) -> datetime | None:
        return parse_date(self._message.get("Date", ""))

    @property
    def text(self) -> str:
        return joined_text(self._parts)

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self._parts if isinstance(part, Attachment)]

    def searchable(self) -> str:
        """Its headers, file names and every version of its text. Laying out HTML properly takes many times as long."""
        found = []
        with suppress(RecursionError, ValueError, TypeError):
            for part in self._message.walk():
                found += [*(header_of(part, name) for name in SHOWN_HEADERS), decoded_words(part.get_filename() or "")]
                if part.get_content_maintype() == "text" and isinstance(data := part.get_payload(decode=True), bytes):
                    text = part_text(part, data)
                    found.append(unescape(_MARKUP.sub(" ", text)) if part.get_content_subtype() == "html" else text)
        return "\n".join(found)

    @cached_property
    def _parts(self) -> list[str | Attachment]:
        return parts_of(self._message)


def parse_date(text: str) -> datetime | None:
    with suppress(ValueError, TypeError, IndexError, OverflowError):
        if (moment := parsedate_to_datetime(text)).year in YEARS:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
