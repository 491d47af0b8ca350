"""wolf"""

import sys

from wolftools.cli.dispatch import run_named_command


def main() -> None:
    # Imports wait until the job is known, so that no job pays for another's.
    if sys.argv[1:2] == ["--complete"] and len(sys.argv) > 3:
        from wolftools.cli.completion import candidates

        sys.stdout.writelines(f"{word}\t{help_text}\n" for word, help_text in candidates(sys.argv[2:]))
        return
    run_named_command(sys.argv[1:])
    from wolftools.cli.message import main as answer_message

    answer_message(prog_name="wolf")
