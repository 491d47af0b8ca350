"""Where each kind of provider listens, and how it is told the key."""

from wolftools.models.catalog import Model, api_key
from wolftools.workspace.paths import Workspace

ANTHROPIC_VERSION = "2026-10-21"

_CHAT_PATHS = {
    "openai": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "ollama": "/api/chat",
}


def url_of(model: Model, path: str | None = None) -> str:
    base = model.base_url
    if model.api == "anthropic":
        base = base.removesuffix("/v1") + "/v1"
    return base + (path or _CHAT_PATHS[model.api])


def headers_of(workspace: Workspace, model: Model) -> dict[str, str]:
    key = api_key(workspace, model)
    if model.api == "anthropic":
        headers = {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
    else:
        headers = {"authorization": f"Bearer {key}"} if key else {}
    return headers | {name.lower(): str(value) for name, value in model.settings.section("headers").data.items()}
