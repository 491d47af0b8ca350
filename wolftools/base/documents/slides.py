"""A PowerPoint file's slides as text."""

from collections.abc import Iterator
from io import BytesIO
from itertools import zip_longest
from typing import Any

from pptx import Presentation

from wolftools.base.documents.html import marked, numeral
from wolftools.base.documents.office import MATH, equation, table

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def parts(data: bytes) -> Iterator[tuple[str, str]]:
    for number, slide in enumerate(Presentation(BytesIO(data)).slides, 1):
        texts = list(_shapes(slide.shapes))
        # The library passes over a shape that holds an equation.
        for newer in slide.element.iterfind(".//{*}AlternateContent/{*}Choice/{*}sp"):
            texts.append(_text(newer))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            texts.append(f"Notes: {notes.text}")
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        yield f"slide {number}{hidden}", "\n".join(filter(None, texts)).replace("\v", "\n")


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield _text(shape.element)
        elif getattr(shape, "has_table", False):
            rows = shape.element.iter(f"{A}tr")
            yield table(map(_text, row.iter(f"{A}tc")) for row in rows)
        elif getattr(shape, "has_chart", False):
            yield _chart(shape.chart.element)
        elif hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.element.tag.endswith("}pic"):
            yield "[picture]"
        elif shape.element.tag.endswith("}graphicFrame"):
            yield f"[{shape.name or 'diagram'}, not read]"


def _text(element: Any) -> str:
    lines = []
    counts: dict[int, int] = {}  # Of the numbered paragraphs so far, by depth.
    for paragraph in element.iter(f"{A}p"):
        line = "".join(map(_piece, paragraph))
        lines.append(_label(paragraph, counts) + line if line else "")
    return "\n".join(lines)


def _label(paragraph: Any, counts: dict[int, int]) -> str:
    """Its number, if it has one. A paragraph without one ends the list at its depth."""
    properties, numbering = paragraph.find(f"{A}pPr"), paragraph.find(f"{A}pPr/{A}buAutoNum")
    depth = 0 if properties is None else int(properties.get("lvl", 0))
    earlier = counts.get(depth, 0)
    for ended in [each for each in counts if each >= depth]:
        del counts[ended]
    if numbering is None:
        return ""
    counts[depth] = earlier + 1
    style = _STYLES.get(numbering.get("type", "")[:7], "1")
    return f"{numeral(int(numbering.get('startAt', 1)) + earlier, style)}. "


def _piece(piece: Any) -> str:
    if piece.tag == f"{A}br":
        return "\n"
    if (formula := piece.find(f".//{MATH}oMath")) is not None:
        return f"[equation: {equation(formula)}]"
    text, style = str(piece.findtext(f"{A}t") or ""), piece.find(f"{A}rPr")
    if style is None:
        return text
    if height := float(style.get("baseline", "0").rstrip("%")):
        text = marked("sup" if height > 0 else "sub", text)
    return text if style.get("strike", "noStrike") == "noStrike" else marked("del", text)


def _chart(chart: Any) -> str:
    """Its titles, and the figures that it draws. Every type of chart stores them in the same way."""
    lines = [f"[chart] {'; '.join(filter(None, map(_text, chart.iter('{*}title'))))}".strip()]
    for series in chart.iter("{*}ser"):
        pairs = zip_longest(_points(series, "cat", "xVal"), _points(series, "val", "yVal"), fillvalue="")
        lines.append(table([[*_points(series, "tx"), *(f"{x}: {y}" if x else y for x, y in pairs)]]))
    return "\n".join(lines)


def _points(series: Any, *names: str) -> list[str]:
    """A point that has no value is left out of the file, so each says which it is."""
    found: dict[int, str] = {}
    for name in names:
        for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
            index = int(point.get("idx"))
            found[index] = f"{found.get(index, '')} {point.findtext('{*}v') or ''}".strip()
    return [found.get(index, "") for index in range(max(found, default=-1) + 1)]
