"""A message's bytes as text, however it was encoded and however badly."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from email.utils import getaddresses, parsedate_to_datetime
from functools import cached_property
from html import unescape
from typing import NamedTuple

from wolftools.base.documents.html import decode_as, decode_page, html_to_text
from wolftools.base.limits import MEGABYTE, YEARS

SHOWN_HEADERS = ("From", "Reply-To", "To", "Cc", "Subject")
HEADER_CHARACTERS = 4000
MAIL_BYTES = 64 * MEGABYTE

_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
_MARKUP = re.compile(r"<style[^<]*|<[^<>]*>", re.IGNORECASE)
_TELLING_MARKUP = re.compile(rb"<(?:del|s|strike|sup|sub|ol)[\s>]|line-through", re.IGNORECASE)
# Newsletters pad their opening with hundreds of these, to fill a mail program's preview.
_PADDING = re.compile(r"(?:[\u034f\u00ad\u200b-\u200d\ufeff][^\S\n]*){3,}")


class _Lenient(Compat32):
    """The newer policies are ten times slower, and raise on some malformed headers."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return " ".join(_bytes(value).decode(errors="replace").split())


class Attachment(NamedTuple):
    name: str
    media_type: str
    data: bytes
    charset: str | None


class Mail:
    """A whole message, or only its start."""

    def __init__(self, data: bytes) -> None:
        self._message = _parse(data)

    def header(self, name: str) -> str:
        """Decoded, and on one line."""
        return _header(self._message, name)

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
        return "\n\n".join(filter(None, (part.strip() for part in self._parts if isinstance(part, str))))

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self._parts if isinstance(part, Attachment)]

    def searchable(self) -> str:
        """Its headers, file names and every version of its text. Laying out HTML properly takes many times as long."""
        found = []
        with suppress(RecursionError, ValueError, TypeError):
            for part in self._message.walk():
                found += [*(_header(part, name) for name in SHOWN_HEADERS), _decoded(part.get_filename() or "")]
                if part.get_content_maintype() == "text" and isinstance(data := part.get_payload(decode=True), bytes):
                    text = _part_text(part, data)
                    found.append(unescape(_MARKUP.sub(" ", text)) if part.get_content_subtype() == "html" else text)
        return "\n".join(found)

    @cached_property
    def _parts(self) -> list[str | Attachment]:
        try:
            return list(_contents(self._message))
        except (RecursionError, ValueError, TypeError):
            return ["[The message is malformed, and its text cannot be read.]"]


def parse_date(text: str) -> datetime | None:
    with suppress(ValueError, TypeError, IndexError, OverflowError):
        if (moment := parsedate_to_datetime(text)).year in YEARS:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _parse(data: bytes) -> Message:
    parser = BytesParser(policy=_Lenient())
    try:
        return parser.parsebytes(data)
    except (RecursionError, ValueError, TypeError):  # Nested without end, or with a boundary that is no text.
        return parser.parsebytes(data, headersonly=True)


def _contents(part: Message) -> Iterator[str | Attachment]:
    kind, payload = part.get_content_type(), part.get_payload()
    if isinstance(payload, list):
        children = [child for child in payload if isinstance(child, Message)]
        if kind == "multipart/alternative":
            children.sort(key=_needs_its_markup, reverse=True)
            yield from _best_alternative([list(_contents(child)) for child in children])
            return
        for child in children:
            if kind.endswith(("delivery-status", "disposition-notification")):  # Why it bounced is told in headers.
                yield "\n".join(f"{name}: {value}" for name, value in child.items())
            elif kind == "message/rfc822":
                if part.get("Content-Transfer-Encoding", "").lower() == "base64" and not child.keys():
                    child = _parse(b64decode(str(child.get_payload())))  # Forbidden, and done all the same.
                headers = {name: _header(child, name) for name in ("Date", *SHOWN_HEADERS)}
                lines = (f"{name}: {value}" for name, value in headers.items() if value)
                yield "\n".join(["[An enclosed message]", *lines])
            yield from _contents(child)
        return
    data, charset = part.get_payload(decode=True), part.get_content_charset()
    data = data if isinstance(data, bytes) else b""
    name = _decoded(part.get_filename() or "")
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")  # One whose boundary is lost.
    if name or not is_text or part.get_content_disposition() == "attachment":
        yield Attachment(name or f"unnamed.{part.get_content_subtype()}", kind, data, charset)
    elif kind == "text/html":
        yield _PADDING.sub(" ", html_to_text(decode_page(data, charset), ""))
    else:
        yield _PADDING.sub(" ", _part_text(part, data))


def _part_text(part: Message, data: bytes) -> str:
    """With `delsp`, a line that ends in a space was broken inside a word, as Chinese and Japanese always are."""
    text = as_text(data, part.get_content_charset())
    return text.replace(" \n", "") if str(part.get_param("delsp")).lower() == "yes" else text


def _needs_its_markup(version: Message) -> bool:
    """In the plain version of such a message, a struck price stands beside the new one, and 10^6 is 106."""
    pages = (part.get_payload(decode=True) for part in version.walk() if part.get_content_type() == "text/html")
    return any(isinstance(page, bytes) and _TELLING_MARKUP.search(page) for page in pages)


def _best_alternative(versions: list[list[str | Attachment]]) -> Iterator[str | Attachment]:
    """The first text, unless it is a stub that points at another; and the files of every version."""
    texts = ["\n\n".join(part for part in parts if isinstance(part, str)).strip() for parts in versions] or [""]
    longest = max(texts, key=len)
    yield longest if len(texts[0]) < min(200, len(longest) / 2) else texts[0]
    yield from (part for parts in versions for part in parts if isinstance(part, Attachment))


def as_text(data: bytes, charset: str | None) -> str:
    return decode_as(data, charset and charset.partition("*")[0]).replace("\r\n", "\n")  # A language may follow a star.


def _header(message: Message, name: str) -> str:
    value = ", ".join(message.get_all(name, []))
    if "\ufffd" in value or "\x1b" in value:  # Old programs write headers in the character set of the text.
        written = [_bytes(raw) for key, raw in message.raw_items() if key.lower() == name.lower()]
        with suppress(ValueError, TypeError):
            value = as_text(b", ".join(written), message.get_content_charset())
    return _decoded(value)


def _bytes(header: str) -> bytes:
    return header[:HEADER_CHARACTERS].encode("utf-8", "surrogateescape")


def _decoded(value: str) -> str:
    def words(match: re.Match[str]) -> str:
        try:
            pieces = decode_header(match[0])
        except (HeaderParseError, ValueError):
            return match[0]
        return "".join(piece if isinstance(piece, str) else as_text(piece, charset) for piece, charset in pieces)

    return " ".join(_ENCODED_WORDS.sub(words, value).split())
