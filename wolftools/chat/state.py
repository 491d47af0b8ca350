"""What one run of wolf-chat has chosen: its agent, session, model and theme."""

from wolftools.chat.backend import Backend, Watcher
from wolftools.chat.painter import Painter
from wolftools.chat.theme import configured_theme, load_theme
from wolftools.workspace.errors import WolfError, warn
from wolftools.workspace.jsontext import Json
from wolftools.workspace.paths import Workspace
from wolftools.workspace.records import new_record


class Chat:
    def __init__(
        self, workspace: Workspace, backend: Backend, session: str, model: str | None, theme: str | None
    ) -> None:
        self.workspace = workspace  # On this machine, even when attached: it holds themes and the input history.
        self.backend = backend
        self.session = session
        self.model = backend.check_model(model) if model else None
        self.theme = theme
        self.macros: dict[str, Json] = {}
        self.listed_turns: list[str] = []  # What the numbers of /branch stand for.
        self.ended = False
        self.reload()

    def reload(self) -> None:
        theme = load_theme(self.workspace, self.theme) if self.theme else configured_theme(self.workspace)
        self.painter = Painter(theme)
        self.agent = self.backend.describe()
        self.reload_macros()

    def reload_macros(self) -> None:
        try:
            self.macros = {macro["name"].lower(): macro for macro in self.backend.macros()}
        except WolfError as error:
            warn(str(error))

    @property
    def model_name(self) -> str:
        return self.model or self.agent["model"] or "no model chosen yet"

    def answer(self, line: str, watcher: Watcher) -> Json:
        request = new_record("request", message=line.strip(), session=self.session, literal=not line.startswith("/"))
        reply = self.backend.answer(request, self.model, watcher)
        if not self.agent["model"]:  # The first turn chooses one.
            self.agent = self.backend.describe()
        return reply
