"""Keeping text as text: on a terminal, in a markdown log and in a prompt."""

import re


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, getattr(re.compile(self.pattern, self._flags), name))
        return getattr(self, name)


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled when one of its methods is first called. Compiling at import is most of what some modules cost."""
    return _LazyPattern(pattern, flags)  # type: ignore[return-value]


PROMPT_SECTIONS = ("identity", "user", "agents", "memory", "skills", "tools", "history")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TAG_NAME = rf"\s*+/?\s*+({'|'.join(PROMPT_SECTIONS)}|project|clock|attachment|tool_response)[\s>]"
_SECTION_TAG = lazy_regex(rf"<(?={_TAG_NAME})", re.IGNORECASE)


def visible(text: str) -> str:
    """Spell out the characters that could drive a terminal or break an encoder."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def without_comments(text: str) -> str:
    """Drop HTML comments. One left open runs to the end, as in markdown."""
    return re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL)


def escape_comments(text: str) -> str:
    return text.replace("<!--", "&lt;!--").replace("-->", "--&gt;")


def escape_sections(text: str, *, only: str | None = None) -> str:
    """Stop text from opening or closing a section of the prompt, or just the section `only`."""
    return _SECTION_TAG.sub(lambda tag: "&lt;" if only in (None, tag[1].lower()) else "<", text)


def escaped_tags(text: str) -> list[str]:
    """The tags that are spelt as `escape_sections` spells them."""
    return [tag[0] for tag in re.finditer(rf"&lt;{_TAG_NAME}", text, re.IGNORECASE)]


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def some_of(names: list[str], most: int = 5) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def one_line(text: str, limit: int | None = None) -> str:
    """Flatten text so that it cannot start a heading, an entry or a comment in a markdown log."""
    flat = escape_comments(visible(" ".join(text.split())))
    return clip(flat, limit) if limit else flat


def head_and_tail(text: str, limit: int, where: str) -> str:
    """Cut the middle out of a long text, and say where the whole of it is."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half} characters cut; {where} …]\n{text[len(text) - half :]}"


def fit_middle(text: str, tokens: int, where: str) -> str:
    """Like `head_and_tail`, to a size in tokens that includes the note."""
    fitted, limit = text, len(text)
    while limit and (size := estimate_tokens(fitted)) > tokens:
        limit = max(min(limit - 1, limit * tokens // size), 0)
        fitted = head_and_tail(text, limit, where)
    return fitted


def fenced(text: str, language: str = "") -> str:
    """Wrap text in a code fence that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def estimate_tokens(text: str) -> int:
    """Four bytes a token: no tokenizer to load, and non-Latin scripts count for more."""
    return (byte_length(text) + 3) // 4


def tidy_markdown(markdown: str) -> str:
    """Comments and stray blanks cost tokens, and would make an editor's save reset the prefix."""
    lines = [line.rstrip() for line in without_comments(markdown).split("\n")]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
