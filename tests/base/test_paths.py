"""Following links: the quick way agrees with the system's, and no answer outlasts its look."""

import os
import random
from pathlib import Path

import pytest

from wolftools.base.paths import holds, lineage, one_look, real

STEPS = ["a", "b", "file", "up", "far", "loop", "broken", "missing", "..", ".", ""]


def test_a_path_leads_where_the_system_says(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "a", tmp_path / "a/b"):
        (folder / "file").touch()
        for name, target in {"up": "..", "far": tmp_path / "a/b", "loop": "loop", "broken": "missing/a"}.items():
            (folder / name).symlink_to(target)
    choose = random.Random(1)
    names = [f"{tmp_path}/{'/'.join(choose.choices(STEPS, k=choose.randint(1, 5)))}" for _ in range(2000)]
    with one_look():
        for name in [*names, "/", "/tmp", "/tmp/..", "missing/a", ".", "/a" * 1500]:
            path = real(name)
            assert path == Path(os.path.realpath(name)), name
            assert lineage(path) == (path, *path.parents)
            assert holds(tmp_path / "a", path) == path.is_relative_to(tmp_path / "a")


def test_a_link_that_changes_is_seen_by_the_next_look(tmp_path):
    with pytest.raises(KeyError), one_look():
        assert real(tmp_path / "folder/file") == tmp_path / "folder/file"
        raise KeyError
    (tmp_path / "folder").symlink_to("elsewhere")
    assert real(tmp_path / "folder/file") == tmp_path / "elsewhere/file"
    with one_look():
        assert real(tmp_path / "folder/file") == tmp_path / "elsewhere/file"
