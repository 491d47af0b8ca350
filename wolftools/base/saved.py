"""A text file as it was saved, and as a model is shown it: with no byte order mark, and LF at each line's end."""

from functools import cached_property

from wolftools.base.errors import InputError
from wolftools.base.files import encoding_of
from wolftools.base.text import lazy_regex

BOM = "\ufeff"
LOST = "\ufffd"
CONVERT = "or convert it first with iconv"

_LF = lazy_regex(r"(?<!\r)\r*+\n")  # A CR elsewhere is a character like any other.
_CR_OR_LF = lazy_regex(r"\r\n|\r(?!\n)|(?<!\r)\n")
_UNDECODED = lazy_regex("[\ud800-\udfff]")


class Saved:
    def __init__(self, data: bytes) -> None:
        self.encoding = encoding_of(data)
        self._errors = "surrogateescape" if self.encoding == "utf-8" else "surrogatepass"
        self._is_torn = self.encoding != "utf-8" and len(data) % 2 == 1
        whole = (data[:-1] if self._is_torn else data).decode(self.encoding, self._errors)
        self.mark = BOM if whole.startswith(BOM) else ""
        self.text = whole.removeprefix(BOM)  # It encodes to the same bytes again, whatever they were.
        self.line_end = _CR_OR_LF if "\r" in self.text and "\n" not in self.text else _LF

    @cached_property
    def shown(self) -> str:
        return encodable(self.line_end.sub("\n", self.text) if "\r" in self.text else self.text)

    @cached_property
    def is_foreign(self) -> bool:
        """In an encoding that cannot be known, such as Windows-1252 or Shift-JIS."""
        return self.encoding == "utf-8" and not self.text.isascii() and bool(_UNDECODED.search(self.text))

    @property
    def is_binary(self) -> bool:
        return "\0" in self.text[:4096]

    def check_writable(self, new: str) -> None:
        """Raises InputError unless `new` can stand in this file."""
        if self.is_binary:
            raise unfaithful(f"it is not text, or is UTF-16 with no byte order mark; remove it, {CONVERT}")
        if self._is_torn:
            raise unfaithful("it is damaged UTF-16, which a write would damage further")
        if _UNDECODED.search(new):
            raise unfaithful("the new text holds half of a character; leave that out")
        if self.is_foreign and not new.isascii():
            raise unfaithful(f"it is not UTF-8, so what you change or add must be plain ASCII; keep to that, {CONVERT}")

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, self._errors)


def encodable(text: str) -> str:
    """With a sign in place of each byte that was no character."""
    return text if text.isascii() else _UNDECODED.sub(LOST, text)


def unfaithful(cause: str) -> InputError:
    """A write that would change more than was meant."""
    return InputError(cause, code="unfaithful")
