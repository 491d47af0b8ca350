"""The one way from a file's bytes to its text."""

import json
import os
import re
from base64 import b64decode
from importlib.util import find_spec
from io import BytesIO
from typing import NamedTuple

from wolftools.base import limits
from wolftools.base.control import Control
from wolftools.base.errors import InputError, missing_extra
from wolftools.base.files import decode, encoding_of, image_type
from wolftools.base.saved import LOST, Saved

SECONDS = 50  # Less than a tool call may take.
LIBRARIES = {"pdf": "pypdfium2", "docx": "mammoth", "xlsx": "openpyxl", "pptx": "pptx"}
SCANNED_PAGES = 10
PHOTO_BYTES = 3_700_000  # As base64, this is the most that Claude takes.
WEB_SUFFIXES = (".html", ".htm", ".xhtml")
SUFFIXES = tuple(f".{kind}" for kind in LIBRARIES)

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FOLDERS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_HEIC = rb"(?s)....ftyp(hei[cxms]|hev[cx]|mif1)"
_AUDIO_MARKS = {
    ".ogg": rb"OggS\0",
    ".wav": rb"(?s)RIFF....WAVE",
    ".flac": rb"fLaC[\0\x80]",
    ".mp3": rb"ID3[\2-\4]|\xff[\xe3\xf2\xf3\xfa\xfb]",
    ".m4a": rb"(?s)....ftypM4A",
}
_AUDIO_SUFFIXES = (*_AUDIO_MARKS, ".oga", ".opus", ".aac", ".amr", ".weba")


class Unreadable(InputError):
    """This file gives no text. Others may."""

    code = "unreadable"


class Document(NamedTuple):
    kind: str  # text, html, eml, or a key of LIBRARIES.
    parts: list[tuple[str, str]]  # Each text under its label, such as "page 2"; one, unlabelled, if there are no pages.
    flaw: str = ""  # What is missing from the text, as a sentence for the owner.

    @property
    def text(self) -> str:
        return "\n\n".join(f"[{label}]\n{text}" if label else text for label, text in self.parts)

    @property
    def has_scans(self) -> bool:
        return self.kind == "pdf" and not all(text for _, text in self.parts)

    @property
    def with_flaw(self) -> str:
        """For a model, which should know what it was not shown."""
        return f"[{self.flaw}]\n{self.text}" if self.flaw else self.text


class Sheet(NamedTuple):
    label: str  # As in "sheet 2: Costs".
    csv: str
    hidden: str  # Its hidden rows and columns, as in "column B, row 3".


def is_packed(data: bytes) -> bool:
    """Whether its first bytes are those of a PDF or an office file."""
    return data.startswith((b"%PDF-", _ZIP, _OLD_OFFICE))


def audio_suffix(name: str, data: bytes) -> str | None:
    """None if it is no recording. Servers go by the suffix, so the content decides it where it can."""
    named = os.path.splitext(name)[1].lower()
    marked = (suffix for suffix, mark in _AUDIO_MARKS.items() if re.match(mark, data))
    return next(marked, named if named in _AUDIO_SUFFIXES else None)


def read_document(name: str, data: bytes) -> Document:
    """The content decides the format, but for HTML and a saved message, which only a name tells from other text.

    Raises Unreadable, or InputError for a file past a limit.
    """
    limits.check_size(name, len(data), limits.DOCUMENT_BYTES, "split it")
    if kind := _packed_kind(name, data):
        return _extract(name, kind, data)
    if name.lower().endswith(WEB_SUFFIXES):
        from wolftools.base.documents.html import decode_page, html_to_text

        page = decode_page(data)
        return Document("html", [("", html_to_text(page, ""))], flaw_of(name, data) if LOST in page else "")
    if name.lower().endswith(".eml"):
        from wolftools.base.documents.mime import message_to_text, parse_message

        message = parse_message(data)
        if message.keys():
            return Document("eml", [("", message_to_text(message))])
    text, flaw = Saved(data).shown, flaw_of(name, data)
    if flaw and "\0" in text:
        raise _unknown(name)
    return Document("text", [("", text)], flaw)


def sheets_as_csv(name: str, data: bytes) -> list[Sheet]:
    limits.check_size(name, len(data), limits.DOCUMENT_BYTES, "split it")
    if _packed_kind(name, data) != "xlsx":
        raise InputError(f"{name}: not a spreadsheet; name an xlsx file")
    sheets = []
    for whole_label, text in _run_reader(name, "csv", data, LIBRARIES["xlsx"]):
        label, _, hidden = whole_label.partition(" [hidden: ")
        sheets.append(Sheet(label, text, hidden.removesuffix("]")))
    return sheets


def is_image(data: bytes) -> bool:
    return bool(image_type(data) or re.match(_HEIC, data))


def read_image(name: str, data: bytes) -> tuple[str, bytes]:
    """Its media type and bytes, scaled down and made a JPEG if a model would not take it as it is."""
    kind = image_type(data)
    if kind and len(data) <= PHOTO_BYTES:
        return kind, data
    limits.check_size(name, len(data), limits.DOCUMENT_BYTES, "scale the image down")
    try:
        return "image/jpeg", b64decode(_run_reader(name, "photo", data, "PIL")[0][1])
    except Unreadable as error:
        if not kind:
            raise
        limits.check_size(name, len(data), limits.IMAGE_BYTES, f"scale the image down ({error})")
        return kind, data  # Some models take it.


def read_scan(name: str, data: bytes) -> tuple[str, list[str]]:
    """A PDF's first pages without text, each a JPEG in base64, and a line that tells a model which they are."""
    pages = _run_reader(name, "scan", data, "PIL")
    numbers = ", ".join(number for number, _ in pages)
    return f"[scanned pages that follow as images: {numbers}. Any others are not read]", [image for _, image in pages]


def flaw_of(name: str, data: bytes) -> str:
    """What is lost when these bytes are read as text, if anything."""
    try:
        decode(data, name)
    except InputError as error:
        return f"{error} (until then some letters are lost)"
    return ""


def _unknown(name: str) -> Unreadable:
    return Unreadable(f"{name}: neither text nor an image nor a known document; convert it first", code="not_text")


def _packed_kind(name: str, data: bytes) -> str | None:
    # A PDF may have a little rubbish before its header, and a text may quote that header.
    if data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith(_ZIP):
        return _office_kind(name, data)
    if data.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(f"{name}: locked with a password; save a copy without one")
        raise Unreadable(f"{name}: in an old Office format; save it as docx, xlsx or pptx")
    if name.lower().endswith(SUFFIXES) and (not data or (b"\0" in data and encoding_of(data) == "utf-8")):
        raise Unreadable(f"{name}: {'damaged' if data else 'empty'}; get a fresh copy")
    return None


def _office_kind(name: str, data: bytes) -> str:
    from zipfile import BadZipFile, ZipFile

    try:
        members = ZipFile(BytesIO(data)).infolist()
    except (BadZipFile, ValueError, NotImplementedError):
        raise Unreadable(f"{name}: damaged or cut short; get a fresh copy") from None
    found = (re.match(r"(word|xl|ppt)/(document|workbook|presentation)\d*\.xml$", each.filename) for each in members)
    if not (main := next(filter(None, found), None)):
        raise _unknown(name)
    limits.check_size(f"{name}, unpacked", sum(each.file_size for each in members), limits.UNPACKED_BYTES, "split it")
    return _FOLDERS[main[1]]


def _run_reader(name: str, kind: str, data: bytes, library: str) -> list[tuple[str, str]]:
    """In a process of its own, since a parser may crash, hang or fill the memory, and PDFium bears no threads."""
    from wolftools.base.child import PYTHON, Child, ChildFailure

    if not find_spec(library):
        raise Unreadable(str(missing_extra("documents", f"{name}: reading it")), code="missing_extra")
    environment = {key: os.environ[key] for key in ("HOME", "PYTHONPATH") if key in os.environ}
    child = Child([*PYTHON, "wolftools.base.documents.formats", kind], None, environment, grace=0)
    try:
        answer = json.loads(child.exchange(data, SECONDS, Control(), to_the_end=True))
    except ChildFailure:
        raise Unreadable(f"{name}: not read within {SECONDS} seconds; split it") from None
    except ValueError:
        raise Unreadable(f"{name}: damaged, or too large for the memory; get a fresh copy, or split it") from None
    finally:
        child.end()
    if "too_large" in answer:
        raise InputError(f"{name}: {answer['too_large']}", code="too_large")
    if "problem" in answer:
        raise Unreadable(f"{name}: {answer['problem']}")
    return [(label, text) for label, text in answer["parts"]]


def _extract(name: str, kind: str, data: bytes) -> Document:
    parts = _run_reader(name, kind, data, LIBRARIES[kind])
    blank = sum(not text for _, text in parts) if kind == "pdf" else 0
    if blank and blank == len(parts):
        raise Unreadable(f"{name}: a scan, with no text in it; add the text by OCR, as with ocrmypdf", code="scan")
    if not any(text.replace("[picture]", "").strip() for _, text in parts):
        raise Unreadable(f"{name}: there is no text in it; if it holds pictures, give them as images")
    flaw = f"{name}: {blank} of {len(parts)} pages have no text; if they are scans, add it by OCR" if blank else ""
    return Document(kind, parts, flaw)
