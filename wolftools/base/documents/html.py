"""A web page as plain text, with its headings, lists and links."""

import re
import warnings
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.builder import HTMLTreeBuilder
from bs4.element import PreformattedString
from markdownify import ATX, MarkdownConverter

from wolftools.base.files import encoding_of

MAX_DEPTH = 120  # The converter recurses, and tags that are never closed nest without end.
MAX_COLUMNS = 50  # That merged cells may take.

_UNSEEN = {"script", "style", "template", "noscript", "iframe", "datalist", "annotation", "annotation-xml", "rp"}
_BLOCKS = "p div section article header footer nav aside main form table ul ol dl blockquote figure title"
_MORE_BLOCKS = "details summary address center fieldset legend figcaption"
_INLINE = "a br del s strike sup sub img input select button rt"
_CONVERTED = f"{_BLOCKS} {_MORE_BLOCKS} {_INLINE} h1 h2 h3 h4 h5 h6 hr pre li dt dd tr td th".split()
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_LIST_STYLE = re.compile(r"list-style[^;]*?(lower|upper)-(alpha|latin|roman)", re.I)
# How MathML's parts are written on one line.
_MATH = {
    "msup": "{}^({})",
    "msub": "{}_({})",
    "msubsup": "{}_({})^({})",
    "mover": "{}^({})",
    "munder": "{}_({})",
    "munderover": "{}_({})^({})",
    "mfrac": "({})/({})",
    "mroot": "({})^(1/{})",
}
_STRUCK_STYLE = re.compile(r"text-decoration[^;]*line-through", re.I)
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.I)
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# Unless they are written as closed, the parser's time grows with the square of their number.
_VOID_TAG = re.compile(rf"(<(?:{'|'.join(HTMLTreeBuilder.DEFAULT_EMPTY_ELEMENT_TAGS or ())})(?:\s[^<>]*+)?)>", re.I)
# Noncharacters stand for the spaces and tabs that must outlast the collapsing of white space.
_PROTECT, _RESTORE = str.maketrans(" \t", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", " \t")
# Pages and mail write these labels for a wider character set, or for one that Python knows by another name.
_MEANT = {
    label: codec
    for codec, labels in {
        "utf-8": "us-ascii",
        "cp1252": "iso-8859-1 latin1",
        "cp1254": "iso-8859-9",
        "iso-8859-8": "iso-8859-8-i",
        "cp874": "windows-874 tis-620",
        "gb18030": "gb2312 gbk x-gbk",
        "cp950": "big5",
        "cp949": "euc-kr ks_c_5601-1987",
        "cp932": "shift_jis shift-jis windows-31j x-sjis",
        "iso2022_jp_ext": "iso-2022-jp",
    }.items()
    for label in labels.split()
}

warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # A page may look like XML, or like an address.


def decode_as(data: bytes, charset: str | None) -> str:
    label = (charset or "utf-8").lower()
    try:
        return data.decode(_MEANT.get(label, label), "replace")
    except (LookupError, ValueError):
        return data.decode(errors="replace")


def decode_page(body: bytes, charset: str | None = None) -> str:
    """By its byte order mark, the charset that came with it, or the one that it declares."""
    if (name := encoding_of(body)) == "utf-8" and not body.startswith(BOM_UTF8):
        # A page in UTF-16 could not be read this far, so one that says so has been converted.
        declared = re.search(rb"""<meta[^>]+charset=["']?(?!utf-?16)([\w-]+)""", body[:4096], re.IGNORECASE)
        name = charset or (declared[1].decode() if declared else name)
    return decode_as(body, name).removeprefix("\ufeff")


def html_to_text(page: str, url: str) -> str:
    page = page.replace("<![", "<! [")  # Python's parser gives up on an unknown one; a browser sees a comment.
    tree = _ShallowTree(_VOID_TAG.sub(r"\1 />", page), "html.parser")
    _apply_style_sheets(tree)
    _number_items(tree)
    _keep_columns(tree)
    converter = _PlainText(base_url=url, convert=_CONVERTED, heading_style=ATX, wrap=True, wrap_width=None)
    lines = (" ".join(line.split()).translate(_RESTORE).rstrip() for line in converter.convert_soup(tree).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def marked(tag: str, text: str) -> str:
    """Struck, raised or lowered text, which would otherwise run into its neighbours: ~~900~~950, 10^6, H_2O."""
    if not (words := text.strip()):
        return text
    if tag == "del":
        return text.replace(words, f"~~{words}~~")
    if words in ("st", "nd", "rd", "th", "®", "™"):
        return text
    is_one_piece = re.fullmatch(r"\w+|\[.*]", words)
    return text.replace(words, ("^" if tag == "sup" else "_") + (words if is_one_piece else f"({words})"))


def numeral(number: int, style: str) -> str:
    """In the style of a list whose first item is 1, a, A, i or I."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style in "aA":
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.isupper() else text


def _apply_style_sheets(tree: BeautifulSoup) -> None:
    """Word processors strike, raise and number by a class. Only rules for a plain class are followed."""
    rules = {}
    for sheet in tree.find_all("style"):
        for rule in sheet.get_text().split("}"):
            selectors, _, style = rule.rpartition("{")
            if found := _STRUCK_STYLE.search(style) or _RAISED_STYLE.search(style) or _LIST_STYLE.search(style):
                for selector in selectors.replace("<!--", "").rpartition("*/")[2].split(","):
                    rules[selector.strip()] = found[0]
    for tag in tree.find_all(class_=True) if rules else ():
        selectors_of_tag = [f"{kind}.{name}" for name in tag.get_attribute_list("class") for kind in ("", tag.name)]
        styles = [rules[selector] for selector in selectors_of_tag if selector in rules]
        tag["style"] = ";".join([str(tag.get("style") or ""), *styles])


def _keep_columns(tree: BeautifulSoup) -> None:
    """Notes how many columns before each cell are taken by a merged one, lest it read as under another heading."""
    tables: dict[int, list[Tag]] = {}
    for row in tree.find_all("tr"):
        tables.setdefault(id(row.parent), []).append(row)
    for rows in tables.values():
        taken_until: dict[int, int] = {}  # For each column, the first row in which it is free.
        for number, row in enumerate(rows):
            column = 0
            for cell in row.find_all(("td", "th"), recursive=False):
                first = column
                while taken_until.get(column, 0) > number:
                    column += 1
                cell["wolf-skipped"] = str(column - first)
                for spanned in range(column, min(column + _integer(cell.get("colspan"), 1), MAX_COLUMNS)):
                    taken_until[spanned] = number + _integer(cell.get("rowspan"), 1)
                column += 1


def _list_type(holder: Tag) -> str:
    if not (style := _LIST_STYLE.search(str(holder.get("style")))):
        return str(holder.get("type"))
    letter = "i" if style[2].lower() == "roman" else "a"
    return letter.upper() if style[1].lower() == "upper" else letter


def _equation(node: Tag) -> str:
    if node.name in _UNSEEN:
        return ""
    pieces = [_equation(child) for child in node.find_all(recursive=False)] or [node.get_text().strip()]
    form = _MATH.get(node.name, "")
    if form.count("{}") == len(pieces):
        return form.format(*pieces)
    text = {"mtable": "; ", "mtr": ", "}.get(node.name, "").join(pieces)
    return f"√({text})" if node.name == "msqrt" else text


def _number_items(tree: BeautifulSoup) -> None:
    """In one pass: the converter would count each item's siblings anew."""
    lists: dict[int, tuple[Tag, list[Tag]]] = {}
    for item in tree.find_all("li"):
        # An item that is never closed holds the next, so the list may be further up.
        holder = next((parent for parent in item.parents if parent.name in ("ol", "ul", "menu")), None)
        if holder and holder.name == "ol":
            lists.setdefault(id(holder), (holder, []))[1].append(item)
    for holder, items in lists.values():
        step = -1 if holder.has_attr("reversed") else 1
        number = _integer(holder.get("start"), 1 if step > 0 else len(items))
        for item in items:
            number = _integer(item.get("value"), number)
            item["wolf-number"] = numeral(number, str(item.get("type") or _list_type(holder))) + "."
            number += step


def _integer(given: object, default: int) -> int:
    return int(str(given)) if re.fullmatch(r"\s*-?\d{1,9}\s*", str(given), re.ASCII) else default


class _ShallowTree(BeautifulSoup):
    def handle_starttag(self, *tag: Any, **details: Any) -> Tag | None:
        if len(self.tagStack) > MAX_DEPTH and self.tagStack[-1].name not in _UNSEEN:
            self.endData()
            self.popTag()
        return super().handle_starttag(*tag, **details)


class _PlainText(MarkdownConverter):  # type: ignore[misc]
    """Markdown's blocks without its emphasis or escapes, so that the words can be quoted as they stand."""

    def process_tag(self, node: Tag, parent_tags: set[str]) -> Any:
        if node.name in _UNSEEN:
            return ""
        if node.name == "math":
            return f"[equation: {_equation(node)}]"
        if node.name == "svg":  # One without words is mostly an icon.
            words = " ".join(label.get_text() for label in node.find_all("text"))
            return f"[picture: {words}]" if words.strip() else ""
        # Mail is laid out in tables, so a cell keeps its paragraphs.
        text = super().process_tag(node, parent_tags - {"_inline"})
        style = str(node.get("style") or "")
        if (node.has_attr("hidden") or _HIDDEN_STYLE.search(style)) and re.search(r"\w", text):
            text = text.replace(text.strip(), f"[hidden: {text.strip()}]")  # A click may show it, so it is kept.
        if node.name == "span" and (raised := _RAISED_STYLE.search(style)):
            text = marked(raised[1].lower(), text)
        return marked("del", text) if _STRUCK_STYLE.search(style) and "~~" not in text else text

    def process_text(self, el: Any, parent_tags: set[str]) -> Any:
        is_declaration = isinstance(el, PreformattedString)
        return "" if is_declaration else super().process_text(el, parent_tags | {"_noformat"})

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        target = str(el.get("href") or "").strip()
        with suppress(ValueError):
            link = urljoin(self.options["base_url"], target).replace(" ", "%20")
            if target and not target.startswith("#") and link.startswith(("http://", "https://")):
                return f"{text} <{link}>"
        return text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """One that is described without a word is a decoration, and a tiny one a spacer."""
        if re.search(r"\w", str(el.get("alt") or "")):
            return f"[picture: {el['alt']}]"
        is_tiny = any(_integer(el.get(side), 100) < 20 for side in ("width", "height"))
        return "" if el.has_attr("alt") or is_tiny else "[picture]"

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        kind = str(el.get("type")).lower()
        if kind in ("checkbox", "radio"):
            return "[x] " if el.has_attr("checked") else "[ ] "
        return f"[{el['value']}]" if el.get("value") and kind not in ("hidden", "password") else ""

    def convert_select(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        chosen = el.find_all("option", selected=True)
        # An option that is never closed holds the next.
        return "".join(f"[{str(option.find(string=True) or '').strip()}]" for option in chosen)

    def convert_button(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f" {text} "

    def convert_rt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"({text})"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n{el.get('wolf-number', '-')} {text.strip()}\n"

    def convert_del(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return marked("del", text)

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return marked(el.name, text)

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n{text.translate(_PROTECT)}\n\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        border = " | ".translate(_PROTECT)
        if el.find_next_sibling() or el.find_previous_sibling():  # A row's only cell is mere layout.
            text = re.sub(r"(?<![\ufdd0\\])\|", r"\\|", text)
        return border * (1 + _integer(el.get("wolf-skipped"), 0)) + text.strip()

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n{text}\n"

    convert_s = convert_strike = convert_del
    convert_sub = convert_sup
    convert_th = convert_td
    convert_dt = convert_dd = convert_tr
    convert_table = convert_ul = convert_ol = convert_blockquote = convert_figure = MarkdownConverter.convert_div
    convert_title = convert_header = convert_footer = convert_nav = MarkdownConverter.convert_div
    convert_aside = convert_main = convert_form = MarkdownConverter.convert_div
    convert_details = convert_summary = convert_address = convert_center = MarkdownConverter.convert_div
    convert_fieldset = convert_legend = convert_figcaption = MarkdownConverter.convert_div
    convert_hr = convert_pre
