"""A workbook's sheets, as text to read or as CSV to compute on."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
from functools import cache
from io import BytesIO, StringIO
from typing import Any, NamedTuple
from xml.parsers.expat import ParserCreate
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import get_column_letter

from wolftools.base.documents.html import marked
from wolftools.base.documents.office import table
from wolftools.base.text import some_of

_UNREAD = {
    "charts": r"xl/charts/chart(Ex)?\d+\.xml",
    "pictures": r"xl/media/.+",
    "comments": r"xl/comments[^.]*\.xml",
}
_LAST_COLUMN = 16_384
_NAMED_PLACES = 10


class _Hidden(NamedTuple):
    """The numbers of what was hidden by hand, by a filter or by folding a group."""

    rows: set[int]
    columns: set[int]


def parts(data: bytes) -> Iterator[tuple[str, str]]:
    archive = ZipFile(BytesIO(data))
    names = archive.namelist()
    unread = [kind for kind, member in _UNREAD.items() if any(re.fullmatch(member, name) for name in names)]
    if any(b"txBody>" in archive.read(name) for name in names if name.startswith("xl/drawings/drawing")):
        unread.append("text boxes")
    mark = f"[the workbook's {' and '.join(unread)} are not read]\n" if unread else ""
    for label, rows, hidden in _sheets(data, _as_seen):
        yield label, mark + table(_with_marks(row, number, hidden) for number, row in enumerate(rows, 1))
        mark = ""


def csv_parts(data: bytes) -> Iterator[tuple[str, str]]:
    """A mark would spoil a sum, so the label tells what is hidden, in brackets, which no sheet's name may hold."""
    for label, sheet, hidden in _sheets(data, _plain):
        rows, text = list(sheet), StringIO()
        while rows and not any(rows[-1]):
            rows.pop()
        width = max(map(len, rows), default=0)
        csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
        places = _hidden_places(rows, hidden)
        yield f"{label} [hidden: {places}]" if places else label, text.getvalue()


def _hidden_places(rows: list[list[str]], hidden: _Hidden) -> str:
    """Only those that hold something, as in "column B, row 3"."""
    filled = {number for row in rows for number, text in enumerate(row, 1) if text}
    places = [f"column {get_column_letter(number)}" for number in sorted(hidden.columns & filled)]
    places += [f"row {number}" for number, row in enumerate(rows, 1) if number in hidden.rows and any(row)]
    return some_of(places, _NAMED_PLACES)


def _with_marks(row: list[str], number: int, hidden: _Hidden) -> list[str]:
    if row and number in hidden.rows:
        row = [f"[hidden: {row[0]}", *row[1:]]
        return [*row[:-1], f"{row[-1]}]"]
    return [f"[hidden: {text}]" if text and column in hidden.columns else text for column, text in enumerate(row, 1)]


def _hidden_in(sheet: Any) -> _Hidden:
    """The library tells this only of a workbook that it holds whole in memory."""
    hidden, row = _Hidden(set(), set()), 0

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row
        name, is_hidden = tag.rpartition(":")[2], attributes.get("hidden") in ("1", "true")
        if name == "row":
            row = int(float(attributes.get("r", row + 1)))
            if is_hidden:
                hidden.rows.add(row)
        elif name == "col" and is_hidden:
            hidden.columns.update(range(int(attributes["min"]), min(int(attributes["max"]), _LAST_COLUMN) + 1))

    with sheet._get_source() as source:
        xml = source.read()
    if b"hidden=" in xml:
        parser = ParserCreate()
        parser.StartElementHandler = element
        parser.Parse(xml, True)
    return hidden


def _sheets(data: bytes, show: Callable[[Any], str]) -> Iterator[tuple[str, Iterator[list[str]], _Hidden]]:
    @cache
    def book(values: bool) -> Any:
        """The library gives formulas or their last values, never both."""
        return load_workbook(BytesIO(data), read_only=True, data_only=values, keep_links=False, rich_text=True)

    def cells(name: str, values: bool, first_row: int) -> Any:
        sheet = book(values)[name]
        sheet.reset_dimensions()  # Some programs state too few rows.
        return sheet.iter_rows(min_row=first_row)

    def rows(name: str) -> Iterator[list[str]]:
        results = None
        for number, row in enumerate(cells(name, False, 1), 1):
            if results is None and any(cell.data_type == "f" for cell in row):
                results = cells(name, True, number)
            pairs = zip(row, next(results) if results else row, strict=True)
            texts = [_formula(cell) if _is_uncalculated(cell, result) else show(result) for cell, result in pairs]
            while texts and not texts[-1]:
                texts.pop()
            yield texts

    for number, name in enumerate(book(False).sheetnames, 1):
        sheet = book(False)[name]
        label = f"sheet {number}: {name}" + ("" if sheet.sheet_state == "visible" else " (hidden)")
        if hasattr(sheet, "iter_rows"):
            yield label, rows(name), _hidden_in(sheet)
        else:  # It is a chart.
            yield label, iter(()), _Hidden(set(), set())


def _is_uncalculated(cell: Any, result: Any) -> bool:
    """A formula whose result is the empty text has been calculated."""
    return cell.data_type == "f" and result.value is None and result.data_type not in ("s", "str")


def _formula(cell: Any) -> str:
    return f"{cell.value if isinstance(cell.value, str) else getattr(cell.value, 'text', '=')} [not calculated]"


def _plain(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if not isinstance(value, int | float):
        return str(value)
    # A postcode or a telephone number is often a number whose format supplies the zeros and dashes.
    pattern = re.sub(r'[\\"]', "", cell.number_format.partition(";")[0])
    digits = f"{value:.15g}".zfill(pattern.count("0"))
    if re.fullmatch(r"0[-0 ]*0", pattern) and digits.isdigit() and len(digits) == pattern.count("0"):
        return pattern.replace("0", "{}").format(*digits)
    return f"{value:.15g}"


def _as_seen(cell: Any) -> str:
    if isinstance(cell.value, CellRichText):
        return "".join(_marked(str(piece), getattr(piece, "font", cell.font)) for piece in cell.value)
    text = _with_unit(cell) if type(cell.value) in (int, float) else _plain(cell)
    return _marked(text, cell.font) if text else ""


def _marked(text: str, font: Any) -> str:
    if font.vertAlign in ("superscript", "subscript"):
        text = marked(font.vertAlign[:3], text)
    return marked("del", text) if font.strike else text


def _with_unit(cell: Any) -> str:
    """A number keeps all its digits, though its format may round them."""
    sections = re.sub(r"\[\$([^]-]*)[^]]*]", r'"\1"', cell.number_format).split(";")
    place = 0 if cell.value > 0 else 1 if cell.value < 0 else 2  # Each may have a format of its own.
    pattern = sections[place] if place < len(sections) else sections[0]
    digits = re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", pattern).strip()
    if "%" in digits:
        return f"{cell.value * 100:.15g}%"
    literals = re.findall(r'"([^"]*)"|[_*].|\\([^-()])|([$€£¥₹])', pattern)
    unit = "".join(map("".join, literals)).strip(" -")
    if scale := re.search(r"[0#](,+)(?![,0#])", digits):  # Each comma divides by a thousand, as before "k".
        return f"{cell.value / 1000 ** len(scale[1]):.15g} {unit}" if unit else _plain(cell)
    if code := re.fullmatch(r'"([^\W\d][^"]*)"(00+)', pattern):  # As in INV-0042.
        return code[1] + _plain(cell).zfill(len(code[2]))
    return f"{_plain(cell)} {unit}".strip()
