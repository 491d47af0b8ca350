"""The flags of wolf-turn, and what front ends and jobs add to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from wolftools.base.control import never
from wolftools.base.jsontext import Json
from wolftools.context.request import ContextOptions
from wolftools.models.calls import Account
from wolftools.tools.caller import Ask


@dataclass(frozen=True)
class TurnOptions:
    model: str | None = None
    model_options: Json | None = None  # From `models.providers.parse_options`.
    schema: Json | None = None
    context: ContextOptions = field(default_factory=ContextOptions)
    allow: tuple[str, ...] = ()
    episode: bool = True  # And a TASK file. A job leaves notes and commits instead.
    may_be_quiet: bool = False  # An empty reply is silence, and no failure.
    is_silence: Callable[[str], bool] | None = None  # A turn that ends with such a reply leaves no episode.
    unattended: bool = False  # A job or a schedule started it, and not the owner.
    attended: bool = False  # The owner follows it at a terminal or the page, so a cap is put to them.
    shows_progress: bool = False  # The listener also gets thoughts, whole calls and results, and what edits change.
    past_cap: str | None = None  # The setting of a daily cap that the owner has let it go past.
    default_cwd: Path | None = None  # For a session that has no folder yet; or else this process's.
    job_folder: Path | None = None
    account: Account = field(default_factory=Account)
    seconds: float | None = None
    ask: Ask | None = None
    listener: Callable[[Json], None] | None = None  # Gets each event as a record.
    stop_requested: Callable[[], bool] = never
