"""wolf-acp"""

import os
import stat
from importlib.util import find_spec

from wolftools.api import InputError, chosen_workspace, command
from wolftools.base.errors import missing_extra


@command("wolf-acp")
def main() -> None:
    """Be an editor's agent: speak the Agent Client Protocol on standard input and output.

    \b
    Example:
      acpx --agent wolf-acp exec "fix the failing test"
    """
    if not find_spec("acp"):
        raise missing_extra("acp", "wolf-acp")
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise InputError("its input and output must be pipes; have an editor start it, as wolf --man acp shows")
    from wolftools.addons.acp.server import serve

    serve(chosen_workspace())
