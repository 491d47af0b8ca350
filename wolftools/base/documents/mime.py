"""A MIME message's headers, text and files, however they were encoded and however badly."""

import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from typing import NamedTuple

from wolftools.base.documents.html import decode_as, decode_page, html_to_text

SHOWN_HEADERS = ("From", "Reply-To", "To", "Cc", "Subject")
HEADER_CHARACTERS = 4000

_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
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


def message_to_text(message: Message) -> str:
    """Of a saved message. Its files are only named."""
    parts = parts_of(message)
    lines = _header_lines(message)
    for file in parts:
        if isinstance(file, Attachment):
            lines.append(f"[attached, not read: {file.name} ({file.media_type}, {len(file.data):,} bytes)]")
    return "\n".join([*lines, "", joined_text(parts)]).strip()


def parts_of(message: Message) -> list[str | Attachment]:
    try:
        return list(_contents(message))
    except (RecursionError, ValueError, TypeError):
        return ["[The message is malformed, and its text cannot be read.]"]


def joined_text(parts: list[str | Attachment]) -> str:
    return "\n\n".join(filter(None, (part.strip() for part in parts if isinstance(part, str))))


def _header_lines(message: Message) -> list[str]:
    headers = {name: header_of(message, name) for name in ("Date", *SHOWN_HEADERS)}
    return [f"{name}: {value}" for name, value in headers.items() if value]


def parse_message(data: bytes) -> Message:
    data, parser = data.removeprefix(BOM_UTF8), BytesParser(policy=_Lenient())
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
                    child = parse_message(b64decode(str(child.get_payload())))  # Forbidden, and done all the same.
                yield "\n".join(["[An enclosed message]", *_header_lines(child)])
            yield from _contents(child)
        return
    data, charset = part.get_payload(decode=True), part.get_content_charset()
    data = data if isinstance(data, bytes) else b""
    name = decoded_words(part.get_filename() or "")
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")  # One whose boundary is lost.
    if name or not is_text or part.get_content_disposition() == "attachment":
        yield Attachment(name or f"unnamed.{part.get_content_subtype()}", kind, data, charset)
    elif kind == "text/html":
        yield _PADDING.sub(" ", html_to_text(decode_page(data, charset), ""))
    else:
        yield _PADDING.sub(" ", part_text(part, data))


def part_text(part: Message, data: bytes) -> str:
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


def header_of(message: Message, name: str) -> str:
    value = ", ".join(message.get_all(name, []))
    if "\ufffd" in value or "\x1b" in value:  # Old programs write headers in the character set of the text.
        written = [_bytes(raw) for key, raw in message.raw_items() if key.lower() == name.lower()]
        with suppress(ValueError, TypeError):
            value = as_text(b", ".join(written), message.get_content_charset())
    return decoded_words(value)


def _bytes(header: str) -> bytes:
    return header[:HEADER_CHARACTERS].encode("utf-8", "surrogateescape")


def decoded_words(value: str) -> str:
    def words(match: re.Match[str]) -> str:
        try:
            pieces = decode_header(match[0])
        except (HeaderParseError, ValueError):
            return match[0]
        return "".join(piece if isinstance(piece, str) else as_text(piece, charset) for piece, charset in pieces)

    return " ".join(_ENCODED_WORDS.sub(words, value).split())
