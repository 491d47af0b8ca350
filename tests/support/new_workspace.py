"""What `wolf-init` makes, to be copied for each test. Making it and parsing its skills would cost two turns' time."""

import shutil

from wolftools.workspace.paths import file_stamp

CATALOG = "store/cache/capabilities.json"


class NewWorkspace:
    def __init__(self, home):
        home.run("wolf-init")
        assert str(home.path) not in home.read("**/*"), "a workspace that names its own place cannot be copied"
        home.run("wolf-tool", "list")
        self._root, self._catalog = home.workspace, home.read(CATALOG)
        self._sources = home.files("brain/cerebellum/**/*")

    def copy_to(self, root):
        shutil.copytree(self._root, root, symlinks=True, copy_function=shutil.copy, dirs_exist_ok=True)
        catalog = self._catalog
        for source in self._sources:  # The cache knows each file by its path and its stamp.
            copy = root / source.relative_to(self._root)
            catalog = catalog.replace(repr((str(source), file_stamp(source))), repr((str(copy), file_stamp(copy))))
        (root / CATALOG).write_text(catalog.replace(str(self._root), str(root)), encoding="utf-8")
