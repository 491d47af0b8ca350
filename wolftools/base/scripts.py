"""Starting a program of the owner's, however it was saved."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wolftools.base.files import UTF16_BY_MARK, decode, read_text


@contextmanager
def command_line(path: Path, copy_under: Path | None = None) -> Iterator[list[str]]:
    """A script saved on Windows would confuse the kernel and the shell, so a clean copy of it runs."""
    with open(path, "rb") as file:
        head = file.read(512)
    first_line = decode(head, path, lenient=True).partition("\n")[0].rstrip()
    names_interpreter, has_mark = first_line.startswith("#!"), head.startswith((BOM_UTF8, *UTF16_BY_MARK))
    if b"\0" in head and not has_mark:  # A compiled program.
        yield [str(path)]
    elif not has_mark and b"\r" not in head:
        yield [str(path)] if names_interpreter else ["/bin/sh", str(path)]
    else:
        with TemporaryDirectory(dir=copy_under) as folder:
            copy = Path(folder, path.name)
            copy.write_text(read_text(path), encoding="utf-8")
            interpreter = first_line[2:].split(maxsplit=1) if names_interpreter else ["/bin/sh"]
            yield [*interpreter, str(copy)]
