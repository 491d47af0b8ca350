"""Asking an Ollama server what it has."""

from wolftools.models import transport
from wolftools.models.catalog import Model
from wolftools.models.endpoints import headers_of, url_of
from wolftools.models.failures import CallFailed
from wolftools.workspace.control import Control
from wolftools.workspace.jsontext import Json
from wolftools.workspace.paths import Workspace

ASK_SECONDS = 5


def pulled_models(workspace: Workspace, server: Model, control: Control) -> list[str]:
    """The names of the server's models, newest first."""
    reply = transport.fetch(url_of(server, "/api/tags"), headers_of(workspace, server), None, control, ASK_SECONDS)
    return [str(entry["name"]) for entry in reply.get("models") or [] if isinstance(entry, dict) and "name" in entry]


def describe(workspace: Workspace, server: Model, name: str, control: Control) -> Json:
    """What the server knows of a model; nothing if it will not say."""
    try:
        url = url_of(server, "/api/show")
        return transport.fetch(url, headers_of(workspace, server), {"model": name}, control, ASK_SECONDS)
    except CallFailed:
        return {}


def trained_window(workspace: Workspace, model: Model, control: Control) -> int | None:
    """Ollama holds a model to the window it was trained for, whatever is asked."""
    facts = describe(workspace, model, model.name, control).get("model_info")
    length = facts.get(f"{facts.get('general.architecture')}.context_length") if isinstance(facts, dict) else None
    return length if isinstance(length, int) else None
