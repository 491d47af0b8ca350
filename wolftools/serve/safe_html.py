"""Markdown as HTML that is safe to show: tags in the source stay text, and nothing in it loads anything."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from wolftools.base.text import fenced

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(\w[^\n:]*:.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_SAFE_LINK = re.compile(r"https?://|mailto:|(?![/\\]{2})[^:]*$", re.IGNORECASE)
_SHORT_COMMENT = re.compile(r"<!--.{0,500}?-->")
_NO_EMPHASIS = re.compile(r"__[a-z0-9]\w{0,40}?__|(?<=\d)\*\*?(?=\d)")


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A link instead: loading an image would tell its host whatever the address spells out."""
        source = str(tokens[idx].attrs["src"])
        label = self.renderInlineAsText(tokens[idx].children, options, env) or source
        return f'<a class="image" href="{escape(source)}">{escape(label)}</a>'

    def th_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The content policy forbids the style attribute that would align a cell."""
        if style := tokens[idx].attrs.pop("style", None):
            tokens[idx].attrs["class"] = str(style).replace("text-align:", "align-")
        return self.renderToken(tokens, idx, options, env)

    td_open = th_open

    def comment(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        tag = tokens[idx].tag
        return f'<{tag} class="comment">{escape(tokens[idx].content)}</{tag}>'


def _long_comment(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """The agent skips a comment, so a heading in one must not look like a heading. One left open runs to the end."""
    line = state.src[state.bMarks[first] + state.tShift[first] : state.eMarks[first]]
    before, opening, rest = line.rpartition("<!--")
    if not opening or "-->" in rest or "`" in before or state.is_code_block(first):
        return False
    if before and state.src.find("-->", state.eMarks[first]) < 0:  # A sentence about comments.
        return False
    if silent:
        return True
    last = first + 1
    while last < end and "-->" not in state.src[state.bMarks[last] : state.eMarks[last]]:
        last += 1
    last = min(last, end - 1)
    inside, closing, after = state.src[state.eMarks[first] : state.eMarks[last]].partition("-->")
    _paragraph(state, before)
    state.push("comment", "pre", 0).content = opening + rest + inside + closing
    _paragraph(state, after)
    state.line = last + 1
    return True


def _paragraph(state: StateBlock, text: str) -> None:
    if text.strip():
        state.push("paragraph_open", "p", 1)
        inline = state.push("inline", "", 0)
        inline.content, inline.children = text.strip(), []
        state.push("paragraph_close", "p", -1)


def _short_comment(state: StateInline, silent: bool) -> bool:
    comment = _SHORT_COMMENT.match(state.src, state.pos, state.posMax)
    if not comment:
        return False
    if not silent:
        state.push("comment", "span", 0).content = comment[0]
    state.pos = comment.end()
    return True


def _no_emphasis(state: StateInline, silent: bool) -> bool:
    """`__init__.py` is a name, and not a bold word. Nor is `2*3*4` the number 234."""
    literal = _NO_EMPHASIS.match(state.src, state.pos, state.posMax)
    if not literal:
        return False
    if not silent:
        state.pending += literal[0]
    state.pos = literal.end()
    return True


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url.strip()))


_PARSER = _Parser("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer)
_PARSER.block.ruler.before("heading", "long_comment", _long_comment, {"alt": ["paragraph"]})
_PARSER.inline.ruler.before("emphasis", "short_comment", _short_comment)
_PARSER.inline.ruler.before("emphasis", "no_emphasis", _no_emphasis)


def to_html(text: str) -> str:
    return str(_PARSER.render(_FRONT_MATTER.sub(lambda match: fenced(match[1], "yaml"), text)))
