"""The bytes that a file tool's call leaves in a file. The tool, its preview and the early refusal all ask here."""

import re
from collections import Counter
from pathlib import Path

from wolftools.base.documents.reading import WEB_SUFFIXES, is_packed
from wolftools.base.jsontext import Json
from wolftools.base.limits import MEGABYTE
from wolftools.base.replacing import added_text, replace_text, rewrite_text
from wolftools.base.saved import LOST, Saved, unfaithful
from wolftools.base.text import escaped_tags, lazy_regex
from wolftools.tools.folding import NOTE, folded, occurs_by_chance, unfolded
from wolftools.workspace.masks import Masks
from wolftools.workspace.secrets import MASK

MAX_BYTES = 16 * MEGABYTE
EMPTY_NOTE = "(empty file)"
MARKUP_NOTE = "[the text without its markup; for the source, give endLine -1]"
INSTRUCTIONS_NOTE = "[no part of the result: the owner's instructions for files in this folder]"
PACKED = "it is a packed document, which writing its text would break"

MASK_ADVICE = (
    f"{MASK} stands for a secret that you were not shown, and is never written. Change only the text beside it, "
    "with file_edit, and copy a secret with a command such as cp. For a mere placeholder, write [REDACTED]"
)
CUT_ADVICE = "the text holds the note of a cut, so a part is missing; change the file with file_edit"
LOST_ADVICE = f"{LOST} stands for a letter that could not be read; leave that text as it is, or convert it with iconv"
CUT_NOTE = lazy_regex(r"\[… \d+ (?:characters cut|bytes were not kept)")
READING_NOTE = lazy_regex(rf"^(?:\[.*\(until then some letters are lost\)\]|{re.escape(MARKUP_NOTE)})", re.MULTILINE)


def start_of(file: Path) -> bytes:
    """Enough of a file to know how it is saved: all of any that `file_read` takes. A missing one is empty."""
    if not file.is_file():
        return b""
    with open(file, "rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    if len(data) <= MAX_BYTES:
        return data
    newline = Saved(data[:2]).encode("\n")
    return data[: data.rfind(newline) + len(newline)] if newline in data else data[:MAX_BYTES]


def after_call(file: Path, data: bytes, arguments: Json, masks: Masks) -> bytes | None:
    """None if the arguments are not those of a shipped tool. Raises InputError if the call would be refused."""
    match arguments:
        case {"content": str(content), "mode": "append"}:
            return data + appended(data, content, masks)
        case {"content": str(content)}:
            return overwritten(file, data, content, masks)
        case {"old": str(old), "new": str(new)}:
            return edited(data, old, new, masks, every=bool(arguments.get("all")))[0]
        case {"find": str(old), "replace": str(new)}:
            return edited(data, old, new, masks, every=True)[0]
    return None


def overwritten(file: Path, data: bytes, content: str, masks: Masks) -> bytes:
    saved = _text_file(data)
    content = unfolded(content, saved.text)
    if content == EMPTY_NOTE and not saved.text:
        raise unfaithful(f"{EMPTY_NOTE} is a note of file_read, and no part of the file; leave it out")
    if file.name.lower().endswith(WEB_SUFFIXES) and _is_text_of_page(content, saved.shown):
        raise unfaithful("that is the page's text without its markup; read its source, with endLine -1, and edit that")
    return _checked(saved, rewrite_text(saved, masks.hide(saved.shown), content), masks)


def appended(data: bytes, content: str, masks: Masks) -> bytes:
    """Only the bytes to add."""
    saved = _text_file(data)
    addition = added_text(saved, unfolded(content, saved.text))
    _checked(saved, data + addition, masks)
    return addition


def edited(data: bytes, old: str, new: str, masks: Masks, *, every: bool) -> tuple[bytes, list[int]]:
    """The new content, and the lines where `old` stood."""
    saved = _text_file(data)
    old, new = unfolded(old, saved.text), unfolded(new, saved.text)
    if occurs_by_chance(old, saved.text):
        without_images = saved.encode(saved.mark + folded(saved.text))
        result, lines = edited(without_images, old, new, masks, every=every)
        text = Saved(result).text
        if NOTE.findall(Saved(without_images).text) != NOTE.findall(text):
            raise unfaithful("old also occurs in the note of a folded image; give more text around it")
        return saved.encode(saved.mark + unfolded(text, saved.text)), lines
    shown, quoted = masks.hide(saved.shown), saved.line_end.sub("\n", old)
    quotes_lost_letters = LOST in old and saved.is_foreign
    if quotes_lost_letters or shown.count(quoted) not in (0, saved.shown.count(quoted)):
        # It takes in a mask, or also occurs under one. So the text is edited as it was shown.
        content, lines = replace_text(shown.encode(), old, new, every=every)
        result = rewrite_text(saved, shown, content.decode())
    else:
        result, lines = replace_text(data, old, new, every=every)
    return _checked(saved, result, masks), lines


def _text_file(data: bytes) -> Saved:
    if is_packed(data):
        raise unfaithful(PACKED)
    return Saved(data)


def _checked(saved: Saved, result: bytes, masks: Masks) -> bytes:
    """A placeholder for the file's text must not reach the disk. A file may hold such words of its own."""
    before, after = saved.text, Saved(result).text
    if MASK in after and _writes_a_mask(before, after, masks):
        raise unfaithful(MASK_ADVICE)
    if LOST in after and LOST not in before:
        raise unfaithful(LOST_ADVICE)
    if len(CUT_NOTE.findall(after)) > len(CUT_NOTE.findall(before)):
        raise unfaithful(CUT_ADVICE)
    if len(READING_NOTE.findall(after)) > len(READING_NOTE.findall(before)):
        raise unfaithful("the note in brackets that came before the text is no part of the file; leave it out")
    if after.count(INSTRUCTIONS_NOTE) > before.count(INSTRUCTIONS_NOTE):
        raise unfaithful("the instructions that came after the text are no part of the file; leave them out")
    for escaped in Counter(escaped_tags(after)) - Counter(escaped_tags(before)):
        if after.count(tag := escaped.replace("&lt;", "<")) < before.count(tag):
            raise unfaithful(f"the file has {tag}, which only the prompt spells {escaped}; write it with <")
    return result


def _writes_a_mask(before: str, after: str, masks: Masks) -> bool:
    if MASK not in before:
        return True
    lines = set(before.splitlines())
    has_new_line = any(MASK in line and line not in lines for line in after.splitlines())
    has_more = after.count(MASK) > before.count(MASK)
    return (has_new_line or has_more) and len(masks.spans(after)) < len(masks.spans(before))


def _is_text_of_page(content: str, source: str) -> bool:
    from wolftools.base.documents.html import html_to_text

    tag = re.compile(r"<[A-Za-z!/]")
    if not tag.search(source) or not content.strip():
        return False
    lines = [line for line in content.split("\n") if line.strip()]
    extracted = set(html_to_text(source, "").split("\n")) - {line.strip() for line in source.split("\n")}
    return not tag.search(content) or sum(line in extracted for line in lines) * 2 > len(lines)
