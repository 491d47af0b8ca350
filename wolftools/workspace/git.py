"""Running git so that the user's own configuration and hooks cannot change the result."""

import os
import subprocess
from pathlib import Path

from wolftools.workspace.errors import WolfError

_FIXED_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.excludesFile=/dev/null",
    "core.attributesFile=/dev/null",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "gc.autoDetach=false",
    "init.defaultBranch=main",
    "user.name=wolftools",
    "user.email=wolftools@localhost",
)


def git(folder: Path, *arguments: str) -> str:
    """Run git on the repository at `folder` itself, never on one above it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        "GIT_LITERAL_PATHSPECS": "1",
    }
    settings = [part for setting in _FIXED_SETTINGS for part in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", *settings, "-C", str(folder), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
        )
    except FileNotFoundError:
        raise WolfError("git is not installed; install it and try again") from None
    if done.returncode:
        raise WolfError(f"{folder}: git {arguments[0]} failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout
