"""A plan as a Seatbelt profile, for macOS. Untried: it has not been run on a Mac.

Of two rules that match, the later wins. Paths are passed as parameters, so none can be read as part of the profile.
"""

import re
from contextlib import suppress
from pathlib import Path
from shutil import copyfile
from tempfile import mkdtemp

from wolftools.base.paths import real
from wolftools.tools.gate.project_files import GUARDED_NAMES
from wolftools.tools.sandbox.engine import SEATBELT
from wolftools.tools.sandbox.plan import Plan
from wolftools.tools.sandbox.survey import Survey
from wolftools.tools.sandbox.view import Access

# No rule allows the network, and that covers Unix sockets too.
# Nor may it ask dirhelper or opendirectoryd.membership for the user's own temporary folder, so mktemp takes TMPDIR.
# To open that folder would open xcrun's cache, which tells Apple's git what to run, outside the sandbox too.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read* sysctl-read user-preference-read ipc-posix-sem pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))"""

XCRUN_CACHE = "xcrun_db"
# Each variable, with its place in the temporary folder. Scripts for macOS expect a slash at the end of TMPDIR.
_MOVED = {
    "TMPDIR": "",
    "TMPPREFIX": "zsh",
    "xcrun_db": XCRUN_CACHE,
    "XDG_CACHE_HOME": "cache",
    "npm_config_cache": "npm",
    "GOCACHE": "go",
}


def seatbelt_command(plan: Plan, survey: Survey, view: dict[Path, Access], temporary: Path) -> list[str]:
    """The words to put before a command. There are no private copies, so caches are moved to `temporary`."""
    parameters: dict[str, str] = {}

    def at(path: Path | str, kind: str = "subpath") -> str:
        return f'({kind} (param "{parameters.setdefault(str(path), f"P{len(parameters)}")}"))'

    rules = [_BASE]
    for path, access in view.items():
        verdict = "deny" if access in ("empty", "private", "hidden") else "allow"
        rules.append(f"({verdict} file-read-data {at(path)})")
        if access == "empty":  # Its names give nothing away, and programs list the folders above their own.
            rules.append(f"(allow file-read-data {at(path, 'literal')})")
    rules += [f"(allow file-write* {at(path)})" for path in (str(temporary), *plan.writable)]
    rules += [f"(deny file-write* {at(path)})" for path in sorted(survey.unkept)]
    opened = [path for path in plan.writable if Path(path).name == ".git" or Path(path).parent.name == "worktrees"]
    if plan.project:
        names = "|".join(map(_in_any_case, sorted(GUARDED_NAMES)))
        elsewhere = "".join(f" (require-not {at(path)})" for path in opened)
        rules.append(f'(deny file-write* (require-all {at(plan.project)} (regex #"/({names})(/|$)"){elsewhere}))')
    placed = sorted(survey.by_place | set(filter(plan.is_writable, survey.hidden)))
    for path in placed:
        inner = "".join(f" (require-not {at(name)})" for name in opened if Path(name).is_relative_to(path))
        rules.append(f"(deny file-write* (require-all {at(path)}{inner}))")
    above = sorted({folder for path in placed for folder in path.parents if plan.is_writable(folder)})
    rules += [f"(deny file-write-unlink {at(folder, 'literal')})" for folder in above]
    rules += [f"(deny file-read-data file-write* {at(path)})" for path in sorted(survey.hidden)]
    # No mount can put a job's copy in their place, and its check must not pass by running their code.
    rules += [f"(deny file-read-data {at(path)})" for path in plan.originals]
    moved = [f"{variable}={temporary}/{name}" for variable, name in _MOVED.items()]
    defined = [f"-D{name}={path}" for path, name in parameters.items()]
    return [SEATBELT, "-p", "\n".join(rules), *defined, "--", "/usr/bin/env", *moved]


def new_temporary_folder() -> Path:
    """With a copy of xcrun's cache, without which Apple's git would first start xcodebuild, each time."""
    folder = real(mkdtemp(prefix="wolf-sandbox-"))
    with suppress(OSError):
        copyfile(folder.parent / XCRUN_CACHE, folder / XCRUN_CACHE)
    return folder


def _in_any_case(name: str) -> str:
    return re.sub(r"[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", re.escape(name))
