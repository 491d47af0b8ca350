"""The front matter of skills, notes and macros. YAML is slow to import, so only `parse_front_matter` loads it."""

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.text import lazy_regex

# By whether `...` may end the front matter too.
_FENCES = {False: r"(?m:^---[ \t]*$)", True: r"(?m:^(?:---|\.\.\.)[ \t]*$)"}
_BLOCKS = {dots: lazy_regex(rf"(?s)\s*+---[ \t]*\n(.*?){fence}") for dots, fence in _FENCES.items()}
_FENCED = lazy_regex(r"\s*+```+\w*[ \t]*\n---[ \t]*\n")  # As when it is copied from a chat.


def split_front_matter(text: str, *, dots: bool = False) -> tuple[str | None, str]:
    """The lines between the two `---`, if there are any, and the rest. With `dots`, `...` ends them too."""
    match = _BLOCKS[dots].match(text)
    return (match[1], text[match.end() :]) if match else (None, text)


def plain_lines(block: str) -> dict[str, str]:
    """Each `key: value` as it was typed."""
    pairs = (line.partition(":") for line in block.rstrip().split("\n"))
    return {key.lower(): value for key, _, value in pairs}


def parse_front_matter(text: str, source: object, *, as_text: bool = False) -> Json:
    """The fields, with their keys in lower case. `as_text` keeps every value a string, and refuses aliases."""
    if split_front_matter(text, dots=not as_text)[0] is None:
        if text.lstrip().startswith("---"):
            raise InputError(f"{source}: the front matter never ends; close it with a line of ---")
        if _FENCED.match(text):
            raise InputError(f"{source}: the file is wrapped in a code block; delete its first and last line")
        return {}
    from wolftools.base.yaml_fields import read_fields

    return read_fields(text, source, _FENCES[not as_text], as_text=as_text)
