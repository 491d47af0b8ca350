"""wolf"""

import sys

from wolftools.cli.dispatch import run_named_command


def main() -> None:
    # Another command's start should not pay for the imports of a turn.
    run_named_command(sys.argv[1:])
    from wolftools.cli.message import main as answer_message

    answer_message(prog_name="wolf")
