"""A PDF's pages as text, with what was filled in or written on them."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from bidi import get_display
from pypdfium2 import raw

_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u06d3\ufb1d-\ufdff\ufe70-\ufefc]")
# PDFium joins a word that a line's end split, and leaves a mark where the hyphen was.
_SPLIT_WORD = re.compile(r"\b(\w*+)[\x02\ufffe](\w*)")
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
SPACE = 0.18  # The least gap between words, as a share of the line's height.
GAP = -1  # Among the places of characters, a space.
LINE_POINTS = 5  # A smaller step up or down stays on the line.
PICTURE_PIXELS = 100  # A narrower one is an icon or a rule.
LABEL_POINTS = 200  # How far from a field its printed label is looked for.


def open_pdf(data: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise PermissionError from None
        raise
    document.init_forms()
    return document


def parts(data: bytes) -> Iterator[tuple[str, str]]:
    document = open_pdf(data)
    for number, page in enumerate(document, 1):
        letters = page.get_textpage()
        lines = [_text(letters), *_annotations(page, letters, document.formenv)]
        if any(lines) and _has_picture(page):  # A page without words is known as a scan.
            lines.append("[picture]")
        page.close()
        yield f"page {number}", re.sub("\r\n?", "\n", "\n".join(filter(None, lines)))


def _has_picture(page: Any) -> bool:
    pictures = page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])
    return any(min(picture.get_px_size()) >= PICTURE_PIXELS for picture in pictures)


def _text(letters: Any) -> str:
    text: str = letters.get_text_bounded()
    if _RIGHT_TO_LEFT.search(text):
        text = "\n".join(_in_reading_order(letters, line) for line in _lines(letters))
    words = set(re.findall(r"\w+", text.lower()))

    def joined(split: re.Match[str]) -> str:
        """The hyphen may belong there, as in AB-123 or re-sign, unless the page has the word without it."""
        whole = split[1] + split[2]
        return whole if whole.isalpha() and whole.lower() in words else f"{split[1]}-{split[2]}"

    return re.sub("[\x02\ufffe]", "-", _SPLIT_WORD.sub(joined, text))


def _lines(letters: Any) -> Iterator[list[int]]:
    """The places of each line's characters. In Arabic, PDFium sees line ends that are not there."""
    line: list[int] = []
    baseline, x, y = 0.0, ctypes.c_double(), ctypes.c_double()
    for index in range(letters.count_chars()):
        if not _spelt(letters, [index]).isspace():
            raw.FPDFText_GetCharOrigin(letters, index, x, y)
            is_upright = math.cos(raw.FPDFText_GetCharAngle(letters, index)) > 0.8
            if line and is_upright and abs(y.value - baseline) > LINE_POINTS:
                yield line
                line = []
            baseline = y.value
        line.append(index)
    yield line


def _spelt(letters: Any, places: list[int]) -> str:
    text = "".join(chr(raw.FPDFText_GetUnicode(letters, index)) if index != GAP else " " for index in places)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _in_reading_order(letters: Any, line: list[int]) -> str:
    """PDFium jumbles Arabic and Hebrew, so such a line is rebuilt from where each letter stands on the page."""
    text = _spelt(letters, line).strip()
    backward = len(_RIGHT_TO_LEFT.findall(text))
    boxes = {index: letters.get_charbox(index, loose=True) for index in line if _spelt(letters, [index]).strip()}
    if not backward or math.cos(raw.FPDFText_GetCharAngle(letters, min(boxes))) <= 0.8:
        return text
    least_gap = SPACE * max(top - bottom for _, bottom, _, top in boxes.values())
    seen: list[int] = []
    edge = math.inf
    # The letters of a ligature may share a box.
    for index in sorted(boxes, key=lambda index: (boxes[index][0] + boxes[index][2], -index)):
        left, _, right, _ = boxes[index]
        if left - edge > least_gap:
            seen.append(GAP)
        edge = max(edge, right) if seen else right
        seen.append(index)
    direction = "R" if 2 * backward >= sum(map(str.isalpha, text)) else "L"
    ordered = get_display(_spelt(letters, seen), base_dir=direction)
    return re.sub(r"(?<!\S)[()]([^()]+)[()]", r"(\1)", ordered)  # PDFium mirrors some brackets, and not others.


def _annotations(page: Any, letters: Any, form: Any) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annotation, box)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_shown = not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if is_shown and kind == raw.FPDF_ANNOT_WIDGET and form:
            yield _field(form, annotation, letters, box)
        elif is_shown and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                yield f"[struck out: {letters.get_text_bounded(box.left, box.bottom, box.right, box.top).strip()}]"
            if note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
                yield f"[note: {note}]"
        raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, annotation: Any, letters: Any, box: Any) -> str:
    """A field's name may be a mere code, so the words that are printed beside it go with it."""
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    left, right = box.left - LABEL_POINTS, box.left
    if raw.FPDFAnnot_GetFormFieldType(form, annotation) in _BOXES:
        value = f"ticked ({value})" if raw.FPDFAnnot_IsChecked(form, annotation) else "not ticked"
        right = box.right + LABEL_POINTS
    label = " ".join(letters.get_text_bounded(left, box.bottom, right, box.top).split())
    beside = f', beside "{label}"' if label else ""
    return f"[field {name}{beside}: {value}]" if value else ""


def _string(function: Callable[..., int], *arguments: object) -> str:
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()
