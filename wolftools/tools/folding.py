"""Images that a text file holds in base64. A read shows a note for each, and a write puts the image back."""

import re
from zlib import crc32

from wolftools.base.saved import unfaithful
from wolftools.base.text import lazy_regex

SHORTEST = 500  # A small icon costs less than the confusion.
ADVICE = "the note of a folded image stands for that image only in its own file; copy the image with a command"
NOTE = lazy_regex(r"\[image folded: \d+ characters, [0-9a-f]{8}\]")

_IMAGE = lazy_regex(
    r"(data:image/[\w.+-]{1,30};base64,)([A-Za-z0-9+/=]++)"
    r'|("image/[\w.-]{1,30}":\s{0,20}")((?>(?:[A-Za-z0-9+/=]++|\\n)+))(?=")'  # In a notebook.
)


def folded(text: str) -> str:
    """The text has the same lines as before."""

    def fold(match: re.Match[str]) -> str:
        opening, image = filter(None, match.groups())
        return opening + _note(image) if len(image) >= SHORTEST else match[0]

    return _IMAGE.sub(fold, text)


def unfolded(text: str, original: str) -> str:
    """`text` with the images of the `original` file in place of their notes. Raises InputError for any other note."""
    if not NOTE.search(text):
        return text
    found = (match[2] or match[4] for match in _IMAGE.finditer(original))
    images = {_note(image): image for image in found}

    def unfold(note: re.Match[str]) -> str:
        if note[0] not in images and note[0] not in original:
            raise unfaithful(ADVICE)
        return images.get(note[0], note[0])

    return NOTE.sub(unfold, text)


def occurs_by_chance(quoted: str, text: str) -> bool:
    """Whether a short text stands inside a folded image, where an edit must not find it."""
    images = (match[2] or match[4] for match in _IMAGE.finditer(text))
    return len(quoted) < SHORTEST and any(len(image) >= SHORTEST and quoted in image for image in images)


def _note(image: str) -> str:
    return f"[image folded: {len(image)} characters, {crc32(image.encode()):08x}]"
