"""Starting a program of the owner's, however it was saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wolftools.base.files import decode, read_text


@contextmanager
def command_line(path: Path, copy_under: Path | None = None) -> Iterator[list[str]]:
    """A script saved on Windows would confuse the kernel and the shell, so a clean copy of it runs."""
    with open(path, "rb") as file:
        head = file.read(512)
    first_line = decode(head, path, lenient=True).partition("\n")[0].rstrip()
    if not first_line.startswith("#!"):
        yield [str(path)] if b"\0" in head else ["/bin/sh", str(path)]
    elif head.startswith(b"#!") and b"\r" not in head:
        yield [str(path)]
    else:
        with TemporaryDirectory(dir=copy_under) as folder:
            copy = Path(folder, path.name)
            copy.write_text(read_text(path), encoding="utf-8")
            yield [*first_line[2:].split(maxsplit=1), str(copy)]
