"""A Word file as text. What mammoth would drop is first written into the file as plain words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import mammoth
from lxml import etree

from wolftools.base.documents.html import html_to_text, numeral
from wolftools.base.documents.office import MATH, equation

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
RAISED_HALF_POINTS = 6  # Less only lines text up with its neighbours.
_PARSER = etree.XMLParser(resolve_entities=False)


def parts(data: bytes) -> Iterator[tuple[str, str]]:
    rewritten, margins = BytesIO(), []
    with ZipFile(BytesIO(data)) as source, ZipFile(rewritten, "w") as copy:
        styles = {each.get(f"{W}styleId"): each for each in _tree(source, "word/styles.xml").findall(f"{W}style")}
        numbering = _Numbering(_tree(source, "word/numbering.xml"), styles)
        for name in dict.fromkeys(source.namelist()):
            if re.fullmatch(r"word/(document\d*|footnotes|endnotes)\.xml", name):
                tree = _tree(source, name)
                _mark_runs(tree, styles)
                copy.writestr(name, etree.tostring(_spelt_out(tree, numbering)))
            else:
                copy.writestr(name, source.read(name))
            if margin := re.fullmatch(r"word/(header|footer)\d*\.xml", name):
                lines = ("".join(line.itertext(f"{W}t")) for line in _tree(source, name).iter(f"{W}p"))
                if words := " ".join(lines).strip():
                    margins.append(f"[page {margin[1]}: {words}]")
    page = mammoth.convert_to_html(rewritten, convert_image=_picture, style_map="comment-reference => sup").value
    yield "", "\n\n".join([html_to_text(page, ""), *dict.fromkeys(margins)])


def _picture(image: Any) -> list[Any]:
    return [mammoth.html.text(f"[picture: {image.alt_text}]" if image.alt_text else "[picture]")]


def _tree(archive: ZipFile, name: str) -> Any:
    return etree.fromstring(archive.read(name) if name in archive.namelist() else b"<none/>", _PARSER)


def _run(text: str) -> Any:
    run = etree.Element(f"{W}r")
    etree.SubElement(run, f"{W}t").text = text
    return run


def _mark_runs(tree: Any, styles: dict[str, Any]) -> None:
    """mammoth knows only one way to strike or raise text, and only on the run itself."""
    for run in tree.iter(f"{W}r"):
        named = (_value(run, "rPr", "rStyle"), _value(next(run.iterancestors(f"{W}p"), None), "pPr", "pStyle"))
        looks: dict[str, str] = {}
        for holder in (run, *(styles[name] for name in named if name in styles)):
            for setting in holder.iterfind(f"{W}rPr/*"):
                looks.setdefault(str(setting.tag).removeprefix(W), setting.get(f"{W}val", "on"))
        looks = {name: value for name, value in looks.items() if value not in ("0", "false", "off")}
        wanted = {}
        if "strike" in looks or "dstrike" in looks:
            wanted["strike"] = "true"
        if "vertAlign" in looks:
            wanted["vertAlign"] = looks["vertAlign"]
        elif re.fullmatch(r"-?\d+", looks.get("position", "")) and abs(int(looks["position"])) >= RAISED_HALF_POINTS:
            wanted["vertAlign"] = "subscript" if looks["position"].startswith("-") else "superscript"
        if wanted:
            etree.strip_elements(run, f"{W}rPr")
            properties = etree.SubElement(run, f"{W}rPr")
            for name, value in wanted.items():
                etree.SubElement(properties, W + name, {f"{W}val": value})
        for text in run.findall(f"{W}t") if "vanish" in looks else ():
            text.text = f"[hidden: {text.text or ''}]"


def _spelt_out(tree: Any, numbering: "_Numbering") -> Any:
    for paragraph in list(tree.iter(f"{W}p")):
        if label := numbering.next_label(paragraph):
            properties = paragraph.find(f"{W}pPr")
            properties.addnext(_run(f"{label} "))
            # List 0 is no list. As an item of one, it would be numbered again.
            etree.strip_elements(properties, f"{W}numPr")
            unlisted = etree.SubElement(properties, f"{W}numPr")
            for name in ("ilvl", "numId"):
                etree.SubElement(unlisted, W + name, {f"{W}val": "0"})
    for formula in list(tree.iter(f"{MATH}oMath")):
        formula.getparent().replace(formula, _run(f"[equation: {equation(formula)}]"))
    for wrapper in list(tree.iter(f"{MATH}oMathPara", f"{W}fldSimple", f"{W}dir", f"{W}bdo")):
        wrapper.tag = f"{W}smartTag"  # One whose content mammoth reads.
    _spell_out_unknown_runs(tree)
    for drawing in list(tree.iter(f"{W}drawing")):
        for graphic in drawing.findall("*/{*}graphic/{*}graphicData"):
            if kind := re.search("chart|diagram", graphic.get("uri", "")):
                drawing.addnext(_run(f"[{kind[0]}, not read]"))
    for embedded in list(tree.iter(f"{W}object", f"{W}altChunk")):
        embedded.addnext(_run("[embedded object, not read]"))
    return tree


def _spell_out_unknown_runs(tree: Any) -> None:
    """Breaks, readings above a word, and the choice in a drop-down field."""
    for gap in list(tree.iter(f"{W}cr", f"{W}ptab")):
        gap.tag = f"{W}br"
    for ruby in list(tree.iter(f"{W}ruby")):
        base, reading = ("".join(_texts(ruby, part)) for part in ("rubyBase", "rt"))
        ruby.getparent().replace(ruby, _run(f"{base}({reading})"))
    for choices in tree.findall(f".//{W}fldChar/{W}ffData/{W}ddList"):
        entries = {str(number): each.get(f"{W}val") for number, each in enumerate(choices.iter(f"{W}listEntry"))}
        chosen = _value(choices, "result") or _value(choices, "default") or "0"
        choices.getparent().getparent().addprevious(_run(f"[{entries.get(chosen, '')}]"))


def _texts(element: Any, part: str) -> Iterator[str]:
    return (text.text or "" for text in element.iterfind(f"{W}{part}//{W}t"))


def _value(element: Any, *path: str) -> str:
    found = None if element is None else element.find("/".join(W + name for name in path))
    return "" if found is None else str(found.get(f"{W}val", ""))


class _Numbering:
    """Word stores no clause's number, only how to count. mammoth would count from 1 after every interruption."""

    def __init__(self, numbering: Any, styles: dict[str, Any]) -> None:
        self._lists = {each.get(f"{W}numId"): each for each in numbering.findall(f"{W}num")}
        self._schemes = {each.get(f"{W}abstractNumId"): each for each in numbering.findall(f"{W}abstractNum")}
        self._styles = styles
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # By scheme, then by depth.
        self._begun: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Any) -> str:
        """Such as "4.2" or "(b)". Nothing for a bullet or a plain paragraph."""
        name, depth = self._setting(paragraph, "numId"), int(self._setting(paragraph, "ilvl") or 0)
        if name not in self._lists or paragraph.find(f"{W}pPr/{W}rPr/{W}del") is not None:
            return ""
        listed = self._lists[name]
        scheme = _value(listed, "abstractNumId")
        levels = {
            int(level.get(f"{W}ilvl", 0)): level
            for holder in (self._schemes.get(scheme, listed), listed)
            for level in holder.iter(f"{W}lvl")
        }
        counts = self._counts[scheme]
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]

        def start(depth: int) -> int:
            return int(_value(levels.get(depth), "start") or 1)

        def shown(place: re.Match[str]) -> str:
            depth = int(place[1]) - 1
            return numeral(counts.get(depth, start(depth)), _STYLES.get(_value(levels.get(depth), "numFmt"), "1"))

        counts[depth] = counts[depth] + 1 if depth in counts else start(depth)
        restart = _value(listed.find(f"{W}lvlOverride[@{W}ilvl='{depth}']"), "startOverride")
        if restart and (name, depth) not in self._begun:
            counts[depth] = int(restart)
        self._begun.add((name, depth))
        if _value(levels.get(depth), "numFmt") == "bullet":
            return ""
        return re.sub(r"%(\d)", shown, _value(levels.get(depth), "lvlText"))

    def _setting(self, paragraph: Any, name: str) -> str:
        """The paragraph's own, or else that of its style or of one which that is based on."""
        holder, style, seen = paragraph, _value(paragraph, "pPr", "pStyle"), set()
        while not (value := _value(holder, "pPr", "numPr", name)) and style and style not in seen:
            seen.add(style)
            holder = self._styles.get(style)
            style = _value(holder, "basedOn")
        return value
