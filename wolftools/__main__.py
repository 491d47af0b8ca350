"""`python -m wolftools` is `wolf`, for callers that cannot count on PATH."""

from wolftools.cli.wolf import main

main()
